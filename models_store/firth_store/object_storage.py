"""Objects under a URL, accessed through fsspec, with atomic writes and one error type for every back end."""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from firth_store.atomic_io import open_atomic
from firth_store.errors import FirthError, InputError, StorageError
from firth_store.locks import lock_directory

_MAX_READ_BYTES = 64 << 20
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/]*@|\?.*")  # user information and the query string
_MALFORMED_SCHEME = re.compile(r"[a-z0-9]+(:/(?!/)|//)")  # s3:/bucket, s3//bucket
_EXAMPLE_URL = "a URL such as s3://bucket/firth"


class ObjectStorage:
    """A bucket prefix, a local directory, or any other location that fsspec supports.

    A key is a path relative to the URL. Every method raises `StorageError` if the back end fails.

    Attributes:
        display_url: The URL without credentials, for messages.
        storage_id: A stable hash of the normalised URL.
        local_directory: The directory, if the URL is local.
        is_object_store: Whether the back end is a service such as S3, which has no directories.

    Raises:
        InputError: `url` is malformed, or is a local path that is probably a mistake.
        FirthError: The package for the URL's scheme is not installed.
    """

    def __init__(self, url: str) -> None:
        import fsspec  # Imported lazily to keep start-up fast.

        self.display_url = _URL_CREDENTIALS.sub("", url)
        if not url.strip() or url.rstrip("/").endswith(":") or _MALFORMED_SCHEME.match(url):
            raise InputError(f"Found {self.display_url!r}, expected {_EXAMPLE_URL}, or a directory.")
        try:
            self.filesystem, root = fsspec.url_to_fs(url, use_listings_cache=False)
        except ImportError as error:
            remedy = "In a clone of Firth, run: pip install '.[s3]'" if url.startswith("s3") else error
            raise FirthError(f"{self.display_url} needs a package that is not installed. {remedy}") from error
        except Exception as error:
            raise InputError(f"Cannot use {self.display_url}: {error}. Expected {_EXAMPLE_URL}.") from error
        self._root = root.rstrip("/")
        normalised_url = _URL_CREDENTIALS.sub("", self.filesystem.unstrip_protocol(self._root))
        self.storage_id = hashlib.sha256(normalised_url.encode()).hexdigest()[:16]
        self.is_object_store: bool = self.filesystem.async_impl
        self.local_directory = directory = Path(root) if "file" in self.filesystem.protocol else None
        # A nonexistent path without a slash is more likely a misplaced REF than a new directory.
        if directory and not directory.exists() and ("/" not in url or not directory.parent.is_dir()):
            raise InputError(f"There is no directory {directory}. Create it first, or give {_EXAMPLE_URL}.")

    def check_bucket(self) -> None:
        """Raise `StorageError` if the bucket does not exist."""
        bucket = self._root.partition("/")[0]
        with self.translate_errors(), suppress(PermissionError):  # The credentials may cover only the prefix.
            try:
                self.filesystem.ls(bucket)
            except FileNotFoundError:
                raise StorageError(f"There is no bucket {bucket!r}. Check {self.display_url}, or create it.") from None

    def get_path(self, key: str) -> str:
        """Return the path of `key` in `filesystem`."""
        return f"{self._root}/{key}"

    def make_directory(self, key: str) -> None:
        """Create the directory `key` and its parents, if the back end has directories."""
        if not self.is_object_store:  # s3fs would create a misspelt bucket.
            with self.translate_errors():
                self.filesystem.makedirs(self.get_path(key), exist_ok=True)

    def list_entries(self, key: str, pattern: re.Pattern[str]) -> list[str]:
        """Return the names directly under `key` that fully match `pattern`, or [] if `key` does not exist."""
        with self.translate_errors(), suppress(FileNotFoundError, NotADirectoryError):
            paths = self.filesystem.ls(self.get_path(key).rstrip("/"), detail=False)
            return [name for path in paths if pattern.fullmatch(name := path.rstrip("/").rpartition("/")[2])]
        return []

    def get_size(self, key: str) -> int | None:
        """Return the object's size in bytes, or None if it does not exist."""
        with self.translate_errors(), suppress(FileNotFoundError):
            return int(self.filesystem.size(self.get_path(key)))
        return None

    def compute_checksum(self, key: str) -> str:
        """Read the object, and return its SHA-256 in hexadecimal."""
        with self.translate_errors(), self.filesystem.open(self.get_path(key), "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read_bytes(self, key: str) -> bytes:
        """Return the first 64 MiB of the object."""
        with self.translate_errors():
            return bytes(self.filesystem.cat_file(self.get_path(key), start=0, end=_MAX_READ_BYTES))

    def write_bytes(self, key: str, content: bytes, *, replace: bool) -> None:
        """Write an object atomically. The caller must hold `lock`.

        Without `replace`, an existing object is kept. Whether that also raises an error depends on the back end.
        """
        self.make_directory(key.rpartition("/")[0])
        with self.translate_errors():
            if self.local_directory is None:
                self.filesystem.pipe_file(self.get_path(key), content, mode="overwrite" if replace else "create")
            elif replace or not os.path.lexists(self.local_directory / key):
                with open_atomic(self.local_directory / key) as file:  # fsspec's local writes are not atomic.
                    file.write(content)

    def upload_file(self, source: Path, key: str) -> None:
        """Atomically copy the local file `source` to `key`."""
        self.make_directory(key.rpartition("/")[0])
        with self.translate_errors():
            if self.local_directory is None:
                self.filesystem.put_file(str(source), self.get_path(key))
            else:
                with source.open("rb") as source_file, open_atomic(self.local_directory / key) as file:
                    shutil.copyfileobj(source_file, file)

    def download_file(self, key: str, destination: Path) -> None:
        """Copy the object to the local file `destination`."""
        with self.translate_errors():
            self.filesystem.get_file(self.get_path(key), str(destination))

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Exclude other writers from a local directory, creating it if necessary. Other back ends have no lock."""
        with self.translate_errors():
            if self.local_directory:
                self.local_directory.mkdir(exist_ok=True)
            with lock_directory(self.local_directory) if self.local_directory else nullcontext():
                yield

    @contextmanager
    def translate_errors(self) -> Iterator[None]:
        """Convert the back end's exceptions to `StorageError`, and redact any credentials in them."""
        try:
            yield
        except FirthError:
            raise
        except Exception as error:  # Each fsspec back end has its own exception types.
            reason = _URL_CREDENTIALS.sub("", str(error)).rstrip(".") or type(error).__name__
            raise StorageError(
                f"Copying to or from {self.display_url} failed: {reason}. Check the URL, the credentials, the endpoint "
                "and the free space."
            ) from error
