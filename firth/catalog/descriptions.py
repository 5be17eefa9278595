"""Lists and describes the models in a store, from their manifests."""

import os
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from firth.catalog.audit_records import AuditRecord, read_alias_limits, read_audit_records
from firth.core.algorithm_registry import Ability, get_abilities
from firth.core.responses import QueryResponse
from firth.errors import FirthError
from firth_store.manifest import IndexSummary, ParentVersion, PoolingRecord, SourceFile, SubwordConfig
from firth_store.pieces import METHOD_NAME, PieceSettings
from firth_store.store import Store
from firth_store.version import Version


class CollectionSummary(BaseModel):
    """The records of a collection."""

    records: int = Field(description="The number of records.")
    dim: int = Field(description="The dimension of the records' vectors.")
    encoder: str | None = Field(description="The REF of the encoder that it carries; null for the user's own vectors.")
    id_field: str
    text_fields: list[str]
    fields: dict[str, str] = Field(description="The type of each field that a filter can name.")
    language: str = Field(description="The stemmer of the lexical index.")
    segments: int


class ModelSummary(QueryResponse):
    """OpenAI's model object, extended with the main properties of the version that `id` resolves to."""

    id: str
    object: Literal["model"] = "model"
    created: int = Field(description="The creation time, as a Unix timestamp.")
    owned_by: str = "firth"
    algo: str
    words: int
    dim: int = Field(description="The dimension of the word vectors; 0 if the model has none.")
    static_text: PieceSettings | None = Field(
        default=None,
        description="For a static text model, which has its own subword tokenizer: its truncation and normalisation.",
    )
    collection: CollectionSummary | None = Field(default=None, description="Null unless the version is a collection.")
    abilities: list[Ability] = Field(description="The kinds of query that the version supports.")
    versions: list[int] = Field(description="All version numbers under this name.")
    aliases: dict[str, int] = Field(description="The version number of each alias; 0 if the alias is damaged.")


class ModelDescription(ModelSummary):
    """A version's summary, with its tokenizer, index, provenance and audits."""

    digest: str = Field(description="The content hash. Versions with equal content have equal digests.")
    created_at: datetime
    size: int = Field(description="Bytes on disk.")
    shared_size: int = Field(default=0, description="The part of `size` that is stored once for several versions.")
    parent: ParentVersion | None
    tokenizer: dict[str, Any]
    subwords: SubwordConfig | None = Field(description="The n-grams from which unknown words get their vectors.")
    pooling: PoolingRecord | None = Field(
        None, description="The default pooling of word vectors; null for their mean, or for a model's own text encoder."
    )
    counts_estimated: bool
    options: dict[str, Any]
    sources: list[SourceFile]
    tokens: int | None = Field(description="The number of tokens in the training text.")
    losses: list[float] = Field(description="The mean loss of each epoch.")
    scores: dict[str, float] = Field(description="The score on each evaluation file given in training, and the `mean`.")
    epoch_scores: list[dict[str, float]] = Field(description="Those scores after each epoch.")
    seconds: dict[str, float] = Field(description="The duration of each stage of training.")
    index: IndexSummary | None
    audits: dict[str, AuditRecord] = Field(description="The latest bias audit, and the latest for each gated alias.")
    limits: dict[str, dict[str, float] | None] = Field(description="Each gated alias's bias limits; null if damaged.")


class ModelList(BaseModel):
    """The models in a store, in the format of OpenAI's model list."""

    object: Literal["list"] = "list"
    data: list[ModelSummary]
    unavailable: dict[str, str] = Field(description="The error message for each model that cannot be opened.")


def format_shape(row_count: int, dim: int, noun: str = "words") -> str:
    """Return a model's size for display, such as "75,101 words x 100". A `dim` of 0 is omitted."""
    return f"{row_count:,} {noun} x {dim:,}" if dim else f"{row_count:,} {noun}"


def describe(ref: str, store: str | os.PathLike[str] | None = None) -> ModelDescription:
    """Return a version's metadata, without loading its vectors.

    Args:
        ref: The version, such as "wiki", "wiki@3" or "wiki@prod".
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Raises:
        UnknownModelError: `ref` names no version.
        DamagedVersionError: The manifest is damaged.
        UnsupportedVersionError: The version needs a newer release.
    """
    source = Store(store)
    version = source.open(ref)
    name, manifest = version.ref.partition("@")[0], version.manifest
    return ModelDescription(
        **_summarise_version(source, ref, version).model_dump(exclude={"algo"}),  # The provenance supplies `algo`.
        created_at=manifest.created,
        digest=manifest.digest,
        size=version.size,
        shared_size=version.get_shared_size(),
        tokenizer=manifest.content.tokenizer,
        subwords=manifest.content.subwords,
        pooling=manifest.content.pooling,
        counts_estimated=manifest.content.counts_estimated,
        index=manifest.index.to_summary() if manifest.index else None,
        audits=read_audit_records(source, version),
        limits=read_alias_limits(source, name),
        **dict(manifest.provenance),
    )


def models(store: str | os.PathLike[str] | None = None) -> ModelList:
    """List every model in a store, each at the version that its name resolves to.

    Args:
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        The summaries in `data`. A model that cannot be opened is listed in `unavailable`, and raises no error.
    """
    source, listing = Store(store), ModelList(data=[], unavailable={})
    for name in source.list_names():
        try:
            listing.data.append(_summarise_version(source, name, source.open(name)))
        except FirthError as error:
            listing.unavailable[name] = str(error)
    return listing


def _read_piece_settings(version: Version) -> PieceSettings | None:
    if (method := version.manifest.content.method) is None or method.name != METHOD_NAME:
        return None
    try:
        return PieceSettings.model_validate(method.settings)
    except ValidationError as error:
        raise version.make_damaged_error(f"its settings for {method.name} are invalid") from error


def _summarise_collection(version: Version) -> CollectionSummary | None:
    if (record := version.manifest.content.collection) is None:
        return None
    encoder = version.manifest.provenance.encoder
    return CollectionSummary(
        records=record.record_count,
        dim=record.dim,
        encoder=encoder.ref if encoder else None,
        id_field=record.id_field,
        text_fields=record.text_fields,
        fields=record.field_types,
        language=str(record.lexical.get("language")),
        segments=len(record.segments),
    )


def _summarise_version(store: Store, ref: str, version: Version) -> ModelSummary:
    name, manifest = version.ref.partition("@")[0], version.manifest
    return ModelSummary(
        id=ref,
        model=version.ref,
        created=int(manifest.created.timestamp()),
        algo=manifest.provenance.algo,
        words=manifest.content.words,
        dim=manifest.content.dim,
        static_text=_read_piece_settings(version),
        collection=_summarise_collection(version),
        abilities=get_abilities(manifest.content),
        versions=store.list_versions(name),
        aliases=store.list_aliases(name),
    )
