"""fastText's .bin format: the training arguments, the dictionary, then the input rows of words and n-gram buckets."""

import struct
from collections import namedtuple
from collections.abc import Iterable, Iterator
from io import BufferedReader
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from firth_store.formats.common import MAX_WORD_BYTES, TRUNCATION_REMEDY, FormatError
from firth_store.formats.vector_file import VectorBlock, VectorFile, attach_words, read_rows, to_float32
from firth_store.manifest import SubwordConfig
from firth_store.matrix import make_block_slices
from firth_store.ngrams import SubwordTable

MAGIC = struct.pack("<i", 793712314)
_VERSION = 12
_ARGS = struct.Struct("<12id")
_Args = namedtuple(
    "_Args", "dim window epochs min_count negative word_ngrams loss model buckets min_n max_n update_rate sample"
)
_SIZES = struct.Struct("<3iq")  # entries, words, labels, tokens
_FLORET_HEADER = struct.Struct("<52x2i12x3i")  # mode, hashCount; entries, words, labels
_ENTRY_END = struct.Struct("<xqb")  # follows each word: NUL, the word's count, and 1 for a label or 0 for a word
_NEGATIVE_SAMPLING, _SKIP_GRAM, _SUPERVISED = 2, 2, 3
_MAX_NGRAM_LENGTH = 64
_FLOAT = np.dtype("<f4")


def is_legacy_model(head: bytes) -> bool:
    """Return whether `head` has plausible fastText arguments. Files from before May 2017 have no magic number."""
    if len(head) < _ARGS.size + _SIZES.size:
        return False
    args = _Args(*_ARGS.unpack_from(head))
    entry_count, word_count, label_count, _ = _SIZES.unpack_from(head, _ARGS.size)
    return bool(1 <= args.loss <= 3 and 1 <= args.model <= 3 and 0 < word_count == entry_count - label_count)


def is_floret_model(head: bytes) -> bool:
    """Return whether `head` starts a floret model.

    floret keeps fastText's magic number and version, but inserts `mode` and `hashCount` after `max_n`.
    """
    if not head.startswith(MAGIC) or len(head) < _FLORET_HEADER.size:
        return False
    mode, hash_count, entry_count, word_count, label_count = _FLORET_HEADER.unpack_from(head)
    return bool(mode in (1, 2) and 1 <= hash_count <= 4 and 0 < word_count == entry_count - label_count)


def read_model(stream: BufferedReader) -> VectorFile:
    """Read a model's arguments and dictionary, and return lazy readers for its word and n-gram rows.

    Raises:
        FormatError: The model is quantised, truncated, inconsistent, or of a later format version.
    """
    version = _unpack(stream, "<4xi")[0] if stream.peek(4).startswith(MAGIC) else 0
    if version > _VERSION:
        raise FormatError(f"found version {version} of fastText's format, expected {_VERSION} at most. Use its .vec.")
    args = _Args(*_unpack(stream, _ARGS.format))
    entry_count, word_count, _, _ = _unpack(stream, _SIZES.format)
    is_pruned = version and _unpack(stream, "<q")[0] >= 0
    dictionary = _read_dictionary(stream, entry_count)[: max(0, word_count)]  # A classifier's labels come last.
    if is_pruned or (version and _unpack(stream, "?")[0]):
        raise FormatError("this is a quantised fastText model (.ftz). Import the .bin or .vec that it was made from.")
    row_count, dim = _unpack(stream, "<2q")
    if (row_count, dim) != (word_count + args.buckets, args.dim) or args.max_n > _MAX_NGRAM_LENGTH:
        raise FormatError("this fastText model is damaged: its matrix does not match its arguments. Download it again.")

    words = [word for word, _ in dictionary]
    blocks = attach_words(words, word_count, read_rows(stream, word_count, dim, _FLOAT))
    vector_file = VectorFile("fasttext-bin", blocks, counts=dict(dictionary))
    is_legacy_classifier = version < _VERSION and args.model == _SUPERVISED  # fastText ignores its n-grams.
    if args.buckets > 0 and args.max_n >= max(1, args.min_n) and not is_legacy_classifier:
        vector_file.ngrams = SubwordConfig(min_n=args.min_n, max_n=args.max_n, buckets=args.buckets)
        vector_file.subwords = _read_subwords(stream, args.buckets, dim)
    return vector_file


def _read_subwords(stream: BufferedReader, buckets: int, dim: int) -> Iterator[NDArray[np.float32]]:
    try:
        yield from map(to_float32, read_rows(stream, buckets, dim, _FLOAT))
    except FormatError as error:
        raise FormatError(f"in its subword table, {error}") from None


def _unpack(stream: BufferedReader, struct_format: str) -> tuple[Any, ...]:
    try:
        return struct.unpack(struct_format, stream.read(struct.calcsize(struct_format)))
    except struct.error:
        raise FormatError(f"this fastText model ends before its vectors begin. {TRUNCATION_REMEDY}") from None


def _read_dictionary(stream: BufferedReader, entry_count: int) -> list[tuple[bytes, int]]:
    """Return the word and count of each entry."""
    dictionary: list[tuple[bytes, int]] = []
    while len(dictionary) < entry_count:
        buffer, offset = stream.peek(), 0
        while len(dictionary) < entry_count and 0 <= (end := buffer.find(0, offset)) <= len(buffer) - _ENTRY_END.size:
            dictionary.append((buffer[offset:end], _ENTRY_END.unpack_from(buffer, end)[0]))
            offset = end + _ENTRY_END.size
        stream.read(offset)
        if len(dictionary) < entry_count:  # This entry crosses the end of the stream's buffer.
            word = bytearray()
            while (byte := _unpack(stream, "B")[0]) and len(word) < MAX_WORD_BYTES:
                word.append(byte)
            dictionary.append((bytes(word), _unpack(stream, "<qb")[0]))
    return dictionary


def write_model(
    file: BinaryIO, blocks: Iterable[VectorBlock], dim: int, counts: dict[bytes, int], subwords: SubwordTable | None
) -> None:
    """Write a skip-gram model. Its output matrix, which only training uses, is all zeros.

    Args:
        file: The output file.
        blocks: The words with their final vectors.
        dim: The vector dimension.
        counts: Each word's count, in the order of `blocks`.
        subwords: The n-gram table, if the model has one.
    """
    config = subwords.config if subwords else SubwordConfig(min_n=0, max_n=0, buckets=0)
    # The training arguments are placeholders, since they do not affect the vectors.
    args = _Args(
        dim, 5, 5, 1, 5, 1, _NEGATIVE_SAMPLING, _SKIP_GRAM, config.buckets, config.min_n, config.max_n, 100, 1e-4
    )
    token_count = min(sum(counts.values()), 2**63 - 1)
    file.write(MAGIC + struct.pack("<i", _VERSION) + _ARGS.pack(*args))
    file.write(_SIZES.pack(len(counts), len(counts), 0, token_count) + struct.pack("<q", -1))
    file.write(b"".join(word + _ENTRY_END.pack(max(1, count), 0) for word, count in counts.items()))
    file.write(struct.pack("<?2q", False, len(counts) + config.buckets, dim))
    for block in _iterate_input_rows(blocks, subwords):
        file.write(np.ascontiguousarray(block, _FLOAT).data)
    file.write(struct.pack("<?2q", False, len(counts), dim))
    for rows in make_block_slices(len(counts), dim):
        file.write(bytes((rows.stop - rows.start) * dim * _FLOAT.itemsize))


def _iterate_input_rows(blocks: Iterable[VectorBlock], subwords: SubwordTable | None) -> Iterator[NDArray[np.float32]]:
    for words, vectors in blocks:
        yield to_float32(subwords.recover_input_rows(words, vectors)) if subwords else vectors
    yield from subwords.iterate_blocks() if subwords else ()
