"""Read access to the files of one version."""

import errno
import io
import math
import mmap
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firth_store import errors
from firth_store.collection import SEGMENT_PREFIX
from firth_store.manifest import MANIFEST_CHECKSUM_FILE, MANIFEST_FILE, Manifest, compute_file_checksum, parse_manifest
from firth_store.matrix import DenseMatrix
from firth_store.ngrams import SUBWORD_ROWS, SubwordTable
from firth_store.npy import parse_npy_header
from firth_store.sparse import SparseMatrix
from firth_store.vocabulary import Vocabulary

_MAX_NPY_HEADER_BYTES = 4_096
# Each mapping holds a file descriptor, and a collection has hundreds of files. So its small ones are read instead.
_MAX_COPIED_BYTES = 256 << 10
_VERIFY_THREAD_COUNT = 3
_RESOURCE_EXHAUSTION_ERRNOS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)  # These do not indicate damage.


class Version:
    """An open, immutable version.

    Opening checks the manifest and each file's size; `verify` checks the files' content. All files are memory-mapped
    on opening, so the version stays readable after its removal.

    The `load_*` methods return read-only views of the mapped files. They raise `DamagedVersionError` if a file is
    missing or does not have the expected type and shape.

    Args:
        ref: The version's pinned REF, such as "wiki@3", or a description of a draft for error messages.
        directory: The version's directory.
        manifest: The manifest of a draft that is not sealed yet. By default it is read from `directory`.

    Raises:
        DamagedVersionError: The manifest is invalid, or a file is missing or has the wrong size.
        UnsupportedVersionError: The version needs a newer release of Firth.
        UnknownModelError: The version was removed concurrently.
    """

    def __init__(self, ref: str, directory: Path, manifest: Manifest | None = None) -> None:
        self.ref = ref
        self.directory = directory
        with self._translate_errors():
            self.raw_manifest = b"" if manifest else (directory / MANIFEST_FILE).read_bytes()
            checksum = b"" if manifest else (directory / MANIFEST_CHECKSUM_FILE).read_bytes()
            self.manifest = manifest or parse_manifest(ref, self.raw_manifest, checksum)
            self._mapped_files = {name: self._map_file(name) for name in self.manifest.files}

    @property
    def size(self) -> int:
        """The total size in bytes of the files that the manifest lists."""
        return sum(record.size for record in self.manifest.files.values())

    @property
    def store_root(self) -> Path:
        """The directory of the store that contains this version."""
        return self.directory.parents[1]

    @property
    def notes_directory(self) -> Path:
        """The directory of this version's notes, which all versions of the model with the same digest share."""
        return self.directory.parent / "notes" / self.manifest.digest.partition(":")[2]

    def get_shared_size(self) -> int:
        """Return the total size in bytes of the files that have another hard link, as in another version."""
        with self._translate_errors():
            statuses = [(self.directory / name).stat() for name in self.manifest.files]
        return sum(status.st_size for status in statuses if status.st_nlink > 1)

    def load_file(self, name: str) -> NDArray[np.uint8]:
        """Return the bytes of the file `name`."""
        if name not in self._mapped_files:
            raise self.make_damaged_error(f"it has no {name}")
        return np.frombuffer(self._mapped_files[name], np.uint8)

    def load_array(self, name: str, dtype: type[np.generic] | None = None, length: int | None = None) -> NDArray[Any]:
        """Return the array in a .npy file.

        Args:
            name: The file name without ".npy".
            dtype: If given, the array must be one-dimensional and have this type.
            length: If given together with `dtype`, the array must have this length.
        """
        raw = self.load_file(f"{name}.npy")
        header = io.BytesIO(raw[:_MAX_NPY_HEADER_BYTES].tobytes())
        try:
            shape, is_fortran_order, stored_dtype = parse_npy_header(header)
            values = np.frombuffer(raw, stored_dtype, math.prod(shape), header.tell())
            array = values.reshape(shape, order="F" if is_fortran_order else "C")
        except (ValueError, TypeError, OverflowError) as error:
            raise self.make_damaged_error(f"{name}.npy is not a readable array") from error
        is_expected = not dtype or (array.dtype == dtype and array.ndim == 1 and length in (None, len(array)))
        # The shapes differ if the header has a negative length, which `reshape` infers instead of rejecting.
        if array.shape != shape or not array.flags.aligned or not is_expected:
            raise self.make_damaged_error(f"{name}.npy does not match its manifest")
        return array

    def load_matrix(self, name: str, row_count: int) -> DenseMatrix:
        """Return the dense matrix `name`, of shape (row_count, dim), with its scales if the version is quantised."""
        values, content = self.load_array(name), self.manifest.content
        scales = self.load_array(f"{name}.scales", np.float32, row_count) if "quantised" in content.requires else None
        has_valid_dtype = values.dtype in ((np.float32,) if scales is None else (np.float16, np.int8))
        has_valid_shape = content.dim and values.shape == (row_count, content.dim)
        if not (has_valid_dtype and has_valid_shape and values.flags.c_contiguous):
            raise self.make_damaged_error(f"{name}.npy does not match its manifest")
        return DenseMatrix(values, scales)

    def load_sparse(self, name: str, row_count: int, dim: int, *, check_values: bool = False) -> SparseMatrix:
        """Return the sparse matrix `name`, of shape (row_count, dim).

        With `check_values`, every index and value is read and validated, which untrusted files require.
        """
        matrix = SparseMatrix.from_arrays(self.load_array, name, dim)
        if not matrix.has_valid_shape(row_count) or (check_values and not matrix.has_valid_values()):
            raise self.make_damaged_error(f"the {name} files are not the sparse matrix that its manifest describes")
        return matrix

    def load_subwords(self) -> SubwordTable | None:
        """Return the character n-gram vectors, or None if the version has none."""
        content = self.manifest.content
        if content.subwords is None:
            return None
        if "sparse-subwords" not in content.requires:
            return SubwordTable(content.subwords, self.load_matrix("subwords", content.subwords.buckets))
        rows, table = self.load_array(SUBWORD_ROWS, np.int32, content.subwords.buckets), self.load_array("subwords")
        if table.ndim != 2 or not -1 <= rows.min() <= rows.max() < len(table):
            raise self.make_damaged_error(f"{SUBWORD_ROWS}.npy does not match its manifest")
        return SubwordTable(content.subwords, self.load_matrix("subwords", len(table)), rows)

    def load_vocabulary(self) -> Vocabulary:
        """Return the version's words."""
        return self.load_strings("words", self.manifest.content.words)

    def load_strings(self, name: str, count: int) -> Vocabulary:
        """Return the list of `count` strings that `make_vocabulary_arrays` encoded under `name`."""
        return Vocabulary(
            self.load_array(f"{name}.text", np.uint8).data,
            self.load_array(f"{name}.offsets", np.int64, count + 1).data,
            self.load_array(f"{name}.order", np.int32, count).data,
        )

    def verify(self, names: Iterable[str] | None = None) -> None:
        """Read the files `names`, by default all of them, and compare each with its checksum.

        Raises:
            DamagedVersionError: A file is unreadable or does not match its checksum.
            UnknownModelError: The version has been removed.
        """
        files = self.manifest.files if names is None else {name: self.manifest.files[name] for name in names}
        with self._translate_errors(), ThreadPoolExecutor(_VERIFY_THREAD_COUNT) as executor:
            checksums = executor.map(compute_file_checksum, map(self.directory.joinpath, files))
            for name, checksum in zip(files, checksums, strict=True):
                if checksum != files[name].sha256:
                    raise self.make_damaged_error(f"{name} does not match its checksum")

    def make_damaged_error(self, problem: str) -> errors.DamagedVersionError:
        """Return an error whose message starts with "REF is damaged: `problem`"."""
        return errors.make_damaged_error(self.ref, problem)

    def make_non_finite_error(self) -> errors.DamagedVersionError:
        """Return the error for a NaN or infinite value. That is always damage, since publishing rejects them."""
        return self.make_damaged_error("its vectors contain a value that is not finite")

    def make_unsupported_error(self, requirement: str) -> errors.UnsupportedVersionError:
        """Return an error whose message starts with "REF needs `requirement`"."""
        return errors.make_unsupported_error(self.ref, requirement)

    def _map_file(self, name: str) -> mmap.mmap | bytes:
        path, expected_size = self.directory / name, self.manifest.files[name].size
        if (size := path.stat().st_size) != expected_size:
            raise self.make_damaged_error(f"{name} has {size:,} bytes, expected {expected_size:,}")
        if not size:  # An empty file cannot be mapped.
            return b""
        if size <= _MAX_COPIED_BYTES and name.startswith(SEGMENT_PREFIX):
            return path.read_bytes()
        with path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Report an OSError as damage, unless it is caused by resource exhaustion or by the version's removal."""
        try:
            yield
        except OSError as error:
            if error.errno in _RESOURCE_EXHAUSTION_ERRNOS:
                raise
            if not os.path.lexists(self.directory):
                raise errors.UnknownModelError(f"{self.ref} has just been removed.") from error
            file_name = Path(error.filename or "").name
            raise self.make_damaged_error(f"cannot read {file_name} ({error.strerror})") from error
