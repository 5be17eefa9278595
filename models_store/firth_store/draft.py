"""Writing the files of a version before it is published."""

import hashlib
import os
import re
from collections.abc import Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firth_store import manifest
from firth_store.atomic_io import fsync_path
from firth_store.errors import InputError
from firth_store.manifest import ContentRecord, FileRecord, IndexRecord, Provenance
from firth_store.matrix import DenseMatrix, Precision, quantise
from firth_store.sparse import CSR_ARRAY_NAMES, CsrArray, SparseMatrix
from firth_store.version import Version

_HEADER_BYTES = 128  # NumPy pads the .npy header of any two-dimensional array to this size.


class Draft:
    """An unpublished version. Add its arrays, call `seal`, and then pass it to `Store.publish`.

    An array name consists of lower-case letters, digits, ".", "_" and "-". Any other name raises `InputError`.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._derived_files: set[str] = set()
        self._sparse_dims: dict[str, int] = {}
        self._linked_files: dict[str, FileRecord] = {}

    def add_array(self, name: str, array: NDArray[Any]) -> None:
        """Save `array` as NAME.npy."""
        np.save(self._get_array_path(name), np.ascontiguousarray(array), allow_pickle=False)

    def add_matrix(self, name: str, blocks: Iterable[NDArray[np.float32]], precision: Precision = "float32") -> None:
        """Stream a dense matrix to NAME.npy. The number of rows need not be known in advance.

        Args:
            name: The array name.
            blocks: Consecutive blocks of rows, each of shape (rows, dim).
            precision: The stored type. Any type but float32 also writes each row's scale to NAME.scales.npy.
        """
        scales = []
        with self._get_array_path(name).open("wb") as file:
            file.seek(_HEADER_BYTES)
            row_count = dim = 0
            for block in blocks:
                values, block_scales = quantise(block, precision)
                file.write(np.ascontiguousarray(values).data)
                scales.append(block_scales)
                row_count, dim = row_count + len(block), block.shape[1]
            file.seek(0)
            header = {"descr": np.dtype(precision).str, "fortran_order": False, "shape": (row_count, dim)}
            np.lib.format.write_array_header_1_0(file, header)
            assert file.tell() == _HEADER_BYTES
        if precision != "float32":
            self.add_array(f"{name}.scales", np.concatenate(scales))

    def add_sparse(self, name: str, matrix: CsrArray) -> None:
        """Save a SciPy sparse array as float32 CSR arrays. The manifest must record its column count."""
        sparse = SparseMatrix.from_scipy(matrix)
        for part in CSR_ARRAY_NAMES:
            self.add_array(f"{name}.{part}", getattr(sparse, part))
        self._sparse_dims[name] = sparse.dim

    def link_files(self, version: Version, names: Iterable[str]) -> None:
        """Share the files `names` of `version` as hard links, or copy them if the file system cannot link them.

        They keep their recorded checksums and are not read, so any damage stays detectable. They must not be written.
        """
        for name in names:
            path = self.directory / name
            try:
                os.link(version.directory / name, path)
            except OSError:  # The mapped file can be copied even if `version` has just been removed.
                with path.open("xb") as file:
                    file.write(version.load_file(name).data)
            self._linked_files[name] = version.manifest.files[name]

    def unlink_files(self, prefix: str) -> None:
        """Remove the linked files whose names start with `prefix`, so that new files can have those names."""
        for name in [name for name in self._linked_files if name.startswith(prefix)]:
            (self.directory / name).unlink()
            del self._linked_files[name]

    def load_vectors(self) -> DenseMatrix | SparseMatrix | None:
        """Memory-map the dense or sparse matrix that was added as "vectors", or return None if there is none."""
        if "vectors" in self._sparse_dims:
            return SparseMatrix.load(self.directory, "vectors", self._sparse_dims["vectors"])
        return DenseMatrix.load(self.directory, "vectors") if (self.directory / "vectors.npy").exists() else None

    def _get_array_path(self, name: str) -> Path:
        if not re.fullmatch(manifest.FILE_NAME_PATTERN, name):
            raise InputError(f"{name!r} is not a valid array name. Use lower-case letters, digits, '.', '_' and '-'.")
        return self.directory / f"{name}.npy"

    def mark_derived(self, *names: str) -> None:
        """Mark files that can be rebuilt from the other files. They are excluded from the digest."""
        self._derived_files.update(names)

    def seal(self, content: ContentRecord, provenance: Provenance, index: IndexRecord | None) -> None:
        """Checksum the files on disk, write the manifest, and make the draft read-only and durable."""
        files = self.compute_file_records()
        new_manifest = manifest.Manifest(
            format=manifest.FORMAT_VERSION,
            digest=manifest.compute_content_digest(content.model_dump(mode="json"), files),
            created=datetime.now(UTC).replace(microsecond=0),
            content=content,
            provenance=provenance,
            index=index,
            files=files,
        )
        self.seal_with_manifest(new_manifest.model_dump_json(indent=2).encode() + b"\n")

    def compute_file_records(self, exclude: Container[str] = ()) -> dict[str, FileRecord]:
        """Flush each file whose name is not in `exclude`, and return its size and checksum by file name."""
        names = sorted(path.name for path in self.directory.iterdir() if path.name not in exclude)
        paths = [self.directory / name for name in names if name not in self._linked_files]
        with ThreadPoolExecutor() as executor:
            checksums = executor.map(manifest.compute_file_checksum, paths)
            list(executor.map(fsync_path, paths))  # Overlap the disk writes with the hashing.
        records = self._linked_files | {
            path.name: FileRecord(size=path.stat().st_size, sha256=checksum, derived=path.name in self._derived_files)
            for path, checksum in zip(paths, checksums, strict=True)
        }
        return {name: records[name] for name in names}

    def seal_with_manifest(self, raw_manifest: bytes) -> None:
        """Write a serialised manifest with its checksum, and make the draft read-only and durable."""
        (self.directory / manifest.MANIFEST_FILE).write_bytes(raw_manifest)
        (self.directory / manifest.MANIFEST_CHECKSUM_FILE).write_text(hashlib.sha256(raw_manifest).hexdigest() + "\n")
        for path in self.directory.iterdir():
            if (mode := path.stat().st_mode) & 0o333:  # A hard link is already read-only, and may be another user's.
                path.chmod(mode & 0o444)
            fsync_path(path)
        fsync_path(self.directory)
