"""Creating an object exactly once on storage that has no conditional writes.

A writer stores a reservation and then lists the reservations. With read-after-write consistency, the later of two
writers sees the earlier one's reservation. So at most one sees no competitor, and only that one creates the object.
"""

import errno
import random
import time
import uuid
from contextlib import suppress

from firth_store.errors import ConflictError
from firth_store.object_storage import ObjectStorage

_CONDITION_FAILED_STATUSES = (409, 412)
_UNSUPPORTED_STATUSES = (400, 405, 501)
_MAX_ATTEMPTS = 7
_INITIAL_BACKOFF_SECONDS = 0.1


def probe_conditional_writes(storage: ObjectStorage, existing_key: str, existing_content: bytes) -> bool:
    """Return whether the service enforces `If-None-Match: *`, by trying to create an object that exists.

    A service that ignores the header rewrites the object with the same content.
    """
    try:
        storage.filesystem.pipe_file(storage.get_path(existing_key), existing_content, mode="create")
    except NotImplementedError:
        return False
    except OSError as error:
        response = getattr(error.__cause__, "response", None)  # a dict, if the cause is a botocore error
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(response, dict) else None
        if isinstance(error, FileExistsError) or status in _CONDITION_FAILED_STATUSES:
            return True
        if error.errno != errno.ENOSYS and status not in _UNSUPPORTED_STATUSES:
            raise
    return False


def create_with_reservation(storage: ObjectStorage, key: str, content: bytes, *, prefix: str, digest: str) -> None:
    """Write `content` to `key`, unless another writer has done so.

    Args:
        storage: The storage to write to.
        key: The object to create.
        content: The object's content.
        prefix: The key under which all writers of `key` store their reservations.
        digest: Identifies `content`. Writers with the same digest do not block each other, so repeating an
            interrupted write succeeds despite the reservation that it left.

    Raises:
        FileExistsError: `key` exists.
        ConflictError: A reservation for another digest was present on every attempt.
    """
    for attempt in range(_MAX_ATTEMPTS):
        own_key = f"{prefix}/{digest}.{uuid.uuid4().hex}"
        storage.write_bytes(own_key, b"reserved\n", replace=True)
        paths = storage.filesystem.ls(storage.get_path(prefix), detail=False)
        competitors = [path for path in paths if not path.rpartition("/")[2].startswith(digest)]
        # Check after the listing, because a winner deletes its reservation only after it has written the object.
        exists = storage.get_size(key) is not None
        if not exists and not competitors:
            storage.write_bytes(key, content, replace=True)  # A failed write may still complete: keep the reservation.
            _delete_reservations(storage, paths)
            return
        _delete_reservations(storage, [storage.get_path(own_key)])
        if exists:
            raise FileExistsError(key)
        time.sleep(random.uniform(0, _INITIAL_BACKOFF_SECONDS * 2**attempt))
    raise ConflictError(
        f"Another publisher has reserved {storage.get_path(key)} for a different version. Push again later. If that "
        f"publisher's push was interrupted and will not be repeated, delete {competitors[0]} first."
    )


def _delete_reservations(storage: ObjectStorage, paths: list[str]) -> None:
    for path in paths:
        with suppress(OSError):  # The credentials may not allow deletion. A stale reservation cannot corrupt data.
            storage.filesystem.rm_file(path)
