"""The result of a search for near-duplicate records."""

from pydantic import Field

from firth.core.responses import QueryResponse, Schema


class DuplicateRecord(Schema):
    """A member of a cluster."""

    id: str
    score: float = Field(description="The cosine with the cluster's first record; for a long record, by passage.")
    excerpt: str = Field(description="The start of the record's text.")


class DuplicateCluster(Schema):
    """A record and its near duplicates."""

    records: list[DuplicateRecord] = Field(description="The record to keep, then its duplicates by descending score.")


class DuplicatesResponse(QueryResponse):
    """The near duplicates in a collection."""

    clusters: list[DuplicateCluster] = Field(description="Largest first. A record is in at most one cluster.")
    record_count: int = Field(description="The number of records that were compared.")
    duplicate_count: int = Field(description="The number of records in `clusters`, except the first of each.")
    exact: bool = Field(description="Whether all pairs were considered. If not, a few duplicates may be missing.")
