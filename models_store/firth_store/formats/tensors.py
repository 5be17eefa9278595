"""Matrices in NumPy's .npy format or in safetensors. Their words are in a separate file."""

import json
import math
import mmap
import struct
from collections.abc import Iterable, Iterator
from io import BufferedReader
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt, TypeAdapter

from firth_store.formats.common import SAMPLE_BYTES, TRUNCATION_REMEDY, FormatError, format_excerpt
from firth_store.formats.validation import check_dim, make_row_count_error
from firth_store.formats.vector_file import VectorBlock, VectorFile, WordSource, attach_words, read_rows
from firth_store.matrix import make_block_slices
from firth_store.npy import parse_npy_header

NPY_MAGIC = b"\x93NUMPY"
_TENSOR_NAME = "embeddings"
_MAX_SAFETENSORS_HEADER_BYTES = 100_000_000
_DTYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2", "I8": "i1"}
_INTEGER_DTYPES = {"I64": "<i8", "I32": "<i4", "I16": "<i2", "U64": "<u8", "U32": "<u4", "U16": "<u2", "U8": "u1"}


class _TensorHeader(BaseModel):
    dtype: str
    shape: list[NonNegativeInt]
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]


def read_npy_header(stream: BinaryIO) -> tuple[tuple[int, ...], bool, np.dtype]:
    """Return the shape, Fortran order flag and dtype of a user's .npy file.

    Raises:
        FormatError: The header is malformed, or the array contains pickled objects.
    """
    try:
        shape, is_fortran_order, dtype = parse_npy_header(stream)
    except ValueError as error:
        raise FormatError(f"its .npy header is damaged. {TRUNCATION_REMEDY}") from error
    if dtype.hasobject:
        raise FormatError(
            "this array contains pickled objects, which can run code when loaded. Save the vectors as an array of "
            "floats, and the words as text."
        )
    return shape, is_fortran_order, dtype


def read_npy(stream: BufferedReader, word_source: WordSource) -> VectorFile:
    """Start reading a two-dimensional numeric .npy array, whose words come from `word_source`."""
    shape, is_fortran_order, dtype = read_npy_header(stream)
    if len(shape) != 2 or dtype.kind not in "fiu":
        raise FormatError(f"found an array of {dtype} with shape {shape}, expected numbers with a row for each word.")
    row_count, dim = shape
    blocks = (_read_fortran_rows if is_fortran_order else read_rows)(stream, row_count, dim, dtype)
    return VectorFile("npy", attach_words(word_source.read_words(row_count), row_count, blocks), is_transcoded=True)


def _read_fortran_rows(stream: BufferedReader, row_count: int, dim: int, dtype: np.dtype) -> Iterator[NDArray[Any]]:
    """Yield row blocks of a column-major matrix, as pandas and transposes produce. It has to be read into memory."""
    check_dim(dim)
    raw = bytearray()
    while len(raw) < row_count * dim * dtype.itemsize:
        if not (chunk := stream.read(SAMPLE_BYTES)):
            raise make_row_count_error(row_count, len(raw) // (dim * dtype.itemsize))
        raw += chunk
    matrix = np.frombuffer(raw, dtype, row_count * dim).reshape(dim, row_count).T
    yield from (matrix[rows] for rows in make_block_slices(row_count, dim))


def is_safetensors(head: bytes) -> bool:
    """Return whether `head` starts with a 64-bit header length and a JSON object, as safetensors files do."""
    return head[4:9] == b"\0\0\0\0{"


def read_safetensors(stream: BufferedReader, word_source: WordSource, name: str | None) -> VectorFile:
    """Start reading one matrix of a safetensors file.

    The safetensors package is not used, because it can neither stream from an archive nor give bfloat16 to NumPy.

    Args:
        stream: The file.
        word_source: Supplies the words.
        name: The tensor to read. It may be None if the file has only one two-dimensional tensor.

    Raises:
        FormatError: The header is malformed, `name` does not select a matrix, or the dtype is unsupported.
    """
    tensors = _read_safetensors_header(stream)
    matrices = {key: tensor for key, tensor in tensors.items() if len(tensor.shape) == 2}
    if name is None and len(matrices) == 1:
        [name] = matrices
    if name not in matrices:
        largest = sorted(matrices, key=lambda key: -matrices[key].shape[0])[:10]
        choices = ", ".join(f"{key} {tuple(matrices[key].shape)}" for key in largest) or "it has none"
        raise FormatError(f"choose the matrix of word vectors with `tensor`: {choices}.")
    tensor = matrices[name]
    dtype = _get_dtype(tensor, _DTYPES)
    row_count, dim = tensor.shape
    skip_bytes = tensor.data_offsets[0]
    while skip_bytes and (skipped := stream.read(min(skip_bytes, SAMPLE_BYTES))):
        skip_bytes -= len(skipped)
    blocks = read_rows(stream, row_count, dim, dtype)
    if tensor.dtype == "BF16":
        blocks = map(_decode_bfloat16, blocks)
    words = word_source.read_words(row_count)
    return VectorFile("safetensors", attach_words(words, row_count, blocks), is_transcoded=True)


def map_safetensors(path: Path) -> dict[str, NDArray[Any]]:
    """Memory-map every tensor of a safetensors file. A bfloat16 tensor is converted to float32.

    Raises:
        FormatError: The file is malformed or truncated, or a dtype is unsupported.
    """
    with path.open("rb") as stream:
        if not is_safetensors(head := stream.peek()):
            remedy = "Fetch it with `git lfs pull`." if b"git-lfs" in head[:50] else TRUNCATION_REMEDY
            raise FormatError(f"{path.name} is not a safetensors file: it starts with {format_excerpt(head)}. {remedy}")
        tensors, start = _read_safetensors_header(stream), stream.tell()
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    arrays = {}
    for name, tensor in tensors.items():
        dtype, (offset, end) = _get_dtype(tensor, _DTYPES | _INTEGER_DTYPES), tensor.data_offsets
        try:
            array = np.frombuffer(content, dtype, math.prod(tensor.shape), start + offset).reshape(tensor.shape)
        except (ValueError, OverflowError) as error:
            raise FormatError(f"{path.name} ends inside the tensor {name[:80]}. {TRUNCATION_REMEDY}") from error
        if array.nbytes != end - offset:
            raise FormatError(f"the tensor {name[:80]} has a size that differs from its shape. {TRUNCATION_REMEDY}")
        arrays[name] = _decode_bfloat16(array) if tensor.dtype == "BF16" else np.require(array, requirements="A")
    return arrays


def _read_safetensors_header(stream: BufferedReader) -> dict[str, _TensorHeader]:
    try:
        header = json.loads(stream.read(min(struct.unpack("<Q", stream.read(8))[0], _MAX_SAFETENSORS_HEADER_BYTES)))
        header.pop("__metadata__", None)
        return TypeAdapter(dict[str, _TensorHeader]).validate_python(header)
    except (ValueError, RecursionError) as error:
        raise FormatError(f"its safetensors header is damaged. {TRUNCATION_REMEDY}") from error


def _get_dtype(tensor: _TensorHeader, dtypes: dict[str, str]) -> np.dtype:
    if tensor.dtype not in dtypes:
        raise FormatError(f"found numbers of type {tensor.dtype}, expected one of {', '.join(dtypes)}.")
    return np.dtype(dtypes[tensor.dtype])


def _decode_bfloat16(values: NDArray[Any]) -> NDArray[Any]:
    """A bfloat16 is the upper 16 bits of a float32."""
    return (values.astype(np.uint32) << 16).view(np.float32)


def write_npy(file: BinaryIO, blocks: Iterable[VectorBlock], row_count: int, dim: int) -> None:
    """Write the vectors of `blocks` as a float32 .npy array of shape (row_count, dim)."""
    np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (row_count, dim)})
    _write_rows(file, blocks)


def write_safetensors(file: BinaryIO, blocks: Iterable[VectorBlock], row_count: int, dim: int) -> None:
    """Write the vectors of `blocks` as the float32 tensor "embeddings" of shape (row_count, dim)."""
    tensor = _TensorHeader(dtype="F32", shape=[row_count, dim], data_offsets=(0, 4 * row_count * dim))
    _write_safetensors_header(file, {_TENSOR_NAME: tensor})
    _write_rows(file, blocks)


def write_tensors(file: BinaryIO, arrays: dict[str, NDArray[Any]]) -> None:
    """Write a safetensors file. Wider types come first, so that every tensor is aligned for memory-mapping."""
    dtype_names = {np.dtype(code): name for name, code in (_DTYPES | _INTEGER_DTYPES).items()}
    headers, offset = {}, 0
    for name, array in sorted(arrays.items(), key=lambda item: -item[1].itemsize):
        offsets = (offset, offset := offset + array.nbytes)
        headers[name] = _TensorHeader(dtype=dtype_names[array.dtype], shape=[*array.shape], data_offsets=offsets)
    _write_safetensors_header(file, headers)
    for name in headers:
        file.write(np.ascontiguousarray(arrays[name]).data.cast("B"))


def _write_safetensors_header(file: BinaryIO, tensors: dict[str, _TensorHeader]) -> None:
    header = json.dumps({name: tensor.model_dump() for name, tensor in tensors.items()}).encode()
    header += b" " * (-len(header) % 8)
    file.write(struct.pack("<Q", len(header)) + header)


def _write_rows(file: BinaryIO, blocks: Iterable[VectorBlock]) -> None:
    for _, vectors in blocks:
        file.write(np.ascontiguousarray(vectors, "<f4").data.cast("B"))
