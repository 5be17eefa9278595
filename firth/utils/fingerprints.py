"""Recording that Firth wrote a file, so that a later command can prove that the file is unmodified.

A fingerprint is stored in an extended attribute of the file. Where those are unavailable (Python on macOS, NFS, FAT),
it is stored in the user's cache directory. A lost fingerprint only means that replacing the file requires `force`.
"""

import hashlib
import os
import sys
import zlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

_ATTRIBUTE = "user.firth.fingerprint"
_CHUNK_BYTES = 1 << 20


def compute_fingerprint(path: Path, primary_name: str) -> bytes:
    """Return the file's size and checksum, with the name of the output that it belongs to.

    `v.npy` and `v.safetensors` both use `v.words.txt`. `primary_name` stops one from replacing the other's word list.
    """
    checksum = 0  # CRC-32 suffices to detect edits, and SHA-256 would triple the time of a binary export.
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum = zlib.crc32(chunk, checksum)
        return b"%d %08x %b" % (file.tell(), checksum, os.fsencode(primary_name))


def save_fingerprint(path: Path, fingerprint: bytes) -> None:
    """Attach `fingerprint` to the file at `path`. A failure is ignored."""
    if sys.platform == "linux":
        with suppress(OSError):
            return os.setxattr(path, _ATTRIBUTE, fingerprint)
    with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home directory.
        cache_path = _get_cache_path(path)
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        cache_path.write_bytes(fingerprint)
    return None


def matches_fingerprint(path: Path, primary_name: str) -> bool:
    """Return whether `path` has a saved fingerprint that matches it. A file without one is not read."""
    saved = _load_fingerprint(path)
    return saved is not None and saved == compute_fingerprint(path, primary_name)


def _load_fingerprint(path: Path) -> bytes | None:
    if sys.platform == "linux":
        with suppress(OSError):
            return os.getxattr(path, _ATTRIBUTE)
    with suppress(OSError, RuntimeError):
        return _get_cache_path(path).read_bytes()
    return None


def _get_cache_path(path: Path) -> Path:
    return user_cache_path("firth") / "fingerprints" / hashlib.sha256(os.fsencode(path)).hexdigest()
