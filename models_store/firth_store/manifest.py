"""The schema, validation and digest of manifest.json. This module alone defines the store's format version.

Field names are stored keys, so they must never be renamed. See docs/store-format.md.
"""

import hashlib
import json
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints

from firth_store.collection import CollectionRecord
from firth_store.errors import make_damaged_error, make_unsupported_error

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
MANIFEST_CHECKSUM_FILE = "manifest.sha256"

# The entries of `content.requires` that this release supports.
METHOD_NAMES = {
    "skip-gram",
    "cbow",
    "term-context",
    "tfidf",
    "lsa",
    "doc2vec",
    "brown",
    "ngram",
    "nnlm",
    "elmo",
    "static-text",
}
_FEATURE_NAMES = {
    "dense",
    "sparse",
    "quantised",
    "subwords",
    "sparse-subwords",
    "text-options",
    "tokenizer-2",
    "weighted-pooling",
    "collection",
}
CAPABILITIES = METHOD_NAMES | _FEATURE_NAMES

FILE_NAME_PATTERN = r"^[a-z0-9][a-z0-9._-]*$"
FileName = Annotated[str, StringConstraints(pattern=FILE_NAME_PATTERN)]


class FileRecord(BaseModel):
    """The size in bytes and the checksum of one file of a version."""

    size: int
    sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]  # Validated, as it is used in storage keys.
    derived: bool = False  # A derived file can be rebuilt from the others, and is excluded from the digest.


class IndexTuning(BaseModel):
    """The search parameters of an approximate index for one kind of query, and the recall@10 measured with them."""

    weights: tuple[float, ...]  # the coefficients of the logistic model that selects clusters
    threshold: float  # the cutoff for scanning a cluster
    shortlist: int  # the number of candidates that are rescored
    scanned: float  # the mean fraction of the codes that a query scans
    recall: float


class IndexSummary(BaseModel):
    """A version's search index: its FAISS factory string, and its recall@10 for uniformly sampled words."""

    kind: str
    exact: bool
    recall: float


class IndexRecord(IndexSummary):
    """A version's search index, with its tuned parameters."""

    efforts: dict[str, IndexTuning] = Field(default_factory=dict)  # keyed by query kind: "word" or "other"

    def to_summary(self) -> IndexSummary:
        """Return the public fields. The tuned parameters are not part of any interface."""
        return IndexSummary(kind=self.kind, exact=self.exact, recall=self.recall)


class SourceFile(BaseModel):
    """An input file. Its name has no directory, so a manifest never reveals a machine's paths."""

    name: str
    size: int | None  # None for a pipe
    sha256: str | None  # None unless the whole file was read


class ParentVersion(BaseModel):
    """The version that another version was derived or continued from."""

    ref: str
    digest: str


class Provenance(BaseModel):
    """How a version was made.

    Provenance is excluded from the digest. Query results depend only on `tokens`, which gives unknown words' counts.
    """

    algo: str
    parent: ParentVersion | None = None
    # For a compressed, debiased or aligned version: the `algo` of its nearest ancestor that is none of those.
    origin_algo: str | None = Field(default=None, exclude_if=lambda algo: algo is None)
    # For a collection: the version whose encoder it carries.
    encoder: ParentVersion | None = Field(default=None, exclude_if=lambda encoder: encoder is None)
    # The release of each library that tokenized the training text, by distribution name.
    libraries: dict[str, str] = Field(default_factory=dict, exclude_if=lambda libraries: not libraries)
    options: dict[str, Any] = Field(default_factory=dict)
    sources: list[SourceFile] = Field(default_factory=list)
    tokens: int | None = None
    losses: list[float] = Field(default_factory=list)
    scores: dict[str, float] = Field(default_factory=dict)
    epoch_scores: list[dict[str, float]] = Field(default_factory=list)
    seconds: dict[str, float] = Field(default_factory=dict)


class SubwordConfig(BaseModel):
    """The parameters of fastText's n-gram hashing, which maps a word to rows of the subword table."""

    min_n: int
    max_n: int
    buckets: int = Field(ge=0, lt=2**32)
    encoding: str = "utf-8"


class MethodRecord(BaseModel):
    """The algorithm that serves a version's additional files, and its settings."""

    name: str
    settings: dict[str, Any] = Field(default_factory=dict)


class PoolingRecord(BaseModel):
    """How word vectors are pooled into a text's vector by default. A version without this record takes their mean."""

    smoothing: float = Field(gt=1e-12, lt=1e12)  # A word of relative frequency p weighs log(1 + smoothing / p).
    whitened: bool  # whether the weighted mean is multiplied by pooling.whitening.npy
    stemmed: bool = False  # whether each word is replaced by its entry in pooling.stems.npy


class ContentRecord(BaseModel):
    """Everything besides the files that query results depend on. It is covered by the digest."""

    requires: list[str]
    words: int
    dim: int
    tokenizer: dict[str, Any]
    counts_estimated: bool = False
    # Omitted when None, so that equal content has the same digest in every release.
    subwords: SubwordConfig | None = Field(None, exclude_if=lambda ngrams: ngrams is None)
    method: MethodRecord | None = Field(None, exclude_if=lambda method: method is None)
    pooling: PoolingRecord | None = Field(None, exclude_if=lambda pooling: pooling is None)
    collection: CollectionRecord | None = Field(default=None, exclude_if=lambda collection: collection is None)


class Manifest(BaseModel):
    """The content of a version's manifest.json."""

    format: int
    digest: str
    created: datetime
    content: ContentRecord
    provenance: Provenance
    index: IndexRecord | None
    files: dict[FileName, FileRecord]


def parse_manifest(ref: str, raw_manifest: bytes, checksum: bytes) -> Manifest:
    """Parse and validate a manifest.

    Args:
        ref: Identifies the version in error messages.
        raw_manifest: The content of manifest.json.
        checksum: The expected SHA-256 of `raw_manifest`, in hexadecimal.

    Raises:
        DamagedVersionError: The manifest is malformed, or does not match its checksum or digest.
        UnsupportedVersionError: The format or a required capability needs a newer release of Firth.
    """
    try:
        fields = json.loads(raw_manifest)
        json.dumps(fields, ensure_ascii=False).encode()  # Rejects lone surrogates, which cannot be printed or served.
        if (version := fields["format"]) > FORMAT_VERSION:  # Checked first: a later format may change any other rule.
            raise make_unsupported_error(ref, f"store format {version}, and this release reads up to {FORMAT_VERSION}")
        manifest = Manifest.model_validate(fields)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise make_damaged_error(ref, f"{MANIFEST_FILE} is not a valid manifest") from error
    if hashlib.sha256(raw_manifest).hexdigest().encode() != checksum.strip():
        raise make_damaged_error(ref, f"{MANIFEST_FILE} does not match its checksum")
    if compute_content_digest(fields["content"], manifest.files) != manifest.digest:
        raise make_damaged_error(ref, "its content does not match its digest")
    content = manifest.content
    if content.method and content.method.name not in METHOD_NAMES:
        raise make_unsupported_error(ref, f"support for {content.method.name}")
    if unknown := sorted(set(content.requires) - CAPABILITIES):
        raise make_unsupported_error(ref, f"support for {', '.join(unknown)}")
    return manifest


def compute_content_digest(content: dict[str, Any], files: dict[str, FileRecord]) -> str:
    """Return the digest that identifies a version's content, as "sha256:HEX".

    `content` is the raw JSON object, not a `ContentRecord`, so that the digest is the same in releases that know
    different keys.
    """
    checksums = {name: record.sha256 for name, record in files.items() if not record.derived}
    canonical = json.dumps({"content": content, "files": checksums}, sort_keys=True, separators=(",", ":"))
    return "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()


def compute_file_checksum(path: Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
