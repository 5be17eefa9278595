"""An opened collection: its segments, and the lookup of a record by id."""

from firth.collection.segment import Segment
from firth.core.embeddings import Embeddings
from firth.errors import UnsupportedQueryError
from firth_store.version import Version


class Collection:
    """The records of a version. It is thread-safe, and opening it takes constant time.

    It does not reference its `Embeddings`, because the cycle would keep a closed version's files mapped.

    Attributes:
        record: The manifest's description.
        segments: Oldest first. An id is live in at most one of them.

    Raises:
        UnsupportedQueryError: `version` is not a collection.
    """

    def __init__(self, version: Version) -> None:
        if (record := version.manifest.content.collection) is None:
            raise UnsupportedQueryError(f"{version.ref} is not a collection. Create one with `firth index`.")
        self.version, self.record = version, record
        self.segments = [Segment(version, record, segment) for segment in record.segments]

    def find_record(self, record_id: str) -> tuple[Segment, int] | None:
        """Return the segment and row of the live record with this id, or None."""
        for segment in self.segments:
            if (row := segment.find_live_row(record_id)) is not None:
                return segment, row
        return None

    def check_files(self) -> None:
        """Raise DamagedVersionError unless the files, which may come from an untrusted store, are safe to query."""
        for segment in self.segments:
            segment.check_files()
        *others, largest = sorted(self.segments, key=lambda segment: segment.row_count)
        for segment in others:
            for row in segment.deleted.flip(0, segment.row_count):
                record_id = segment.ids[row]
                if any(other.find_live_row(record_id) is not None for other in [*others, largest] if other != segment):
                    raise self.version.make_damaged_error(f"two segments have the id {record_id[:80]!r}")

    def warm_up(self) -> None:
        """Run the lazy initialisation that would otherwise slow a server's first request."""
        for segment in self.segments:
            segment.warm_up()


def open_collection(embeddings: Embeddings) -> Collection:
    """Return the version's collection, which is cached. Raise UnsupportedQueryError if it is not a collection."""
    return embeddings.get_or_compute("collection", lambda: Collection(embeddings.version))
