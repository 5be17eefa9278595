"""`firth.index`: validates its arguments, and runs the builder."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from firth.collection.collection import Collection
from firth.core.embeddings import Embeddings
from firth.corpus.fields import format_field_names
from firth.corpus.options import CorpusFormat, Quoting
from firth.errors import DamagedVersionError, InputError, UnknownModelError, check_choice
from firth.model import Model
from firth.operations.indexer.adaptation.adapter import ADAPTED_OPTION, AdaptationOptions
from firth.operations.indexer.adaptation.pairs import read_pairs
from firth.operations.indexer.adaptation_report import Device
from firth.operations.indexer.builder import CollectionBuilder
from firth.operations.indexer.file_sources import ReadOptions, RecordFiles, read_ids
from firth.operations.indexer.lineage import lock_parent
from firth.operations.indexer.schemas import FieldSettings, IndexReport
from firth.operations.indexer.sources import open_object, split_paths
from firth.operations.indexer.updates import CollectionUpdate
from firth.operations.indexer.values import convert_id
from firth.utils.extras import require_extra
from firth.utils.progress import create_progress_bar, log_progress
from firth_store.collection import CollectionRecord
from firth_store.refs import parse_ref
from firth_store.store import Store
from firth_store.version import Version

FieldNames = str | Sequence[str] | None


class IndexedModel(Model):
    """The collection that `firth.index` published.

    Attributes:
        report: The numbers of records that were added, changed and removed, and the fields that were left out.
    """

    def __init__(self, version: Version, report: IndexReport) -> None:
        super().__init__(version)
        self.report = report


def index(
    records: Any = None,
    name: str | None = None,
    *,
    model: str | Model | None = None,
    id_field: str | None = None,
    text_field: FieldNames = None,
    field: FieldNames = None,
    vector_field: str | None = None,
    language: str | None = None,
    parent: str | Model | None = None,
    delete: Iterable[str | int] | os.PathLike[str] | None = None,
    compact: bool = False,
    adapt: bool = False,
    pairs: Any = None,
    device: Device = "auto",
    seed: int = 1,
    format: CorpusFormat | None = None,
    encoding: str = "utf-8",
    quoting: Quoting | None = None,
    store: str | os.PathLike[str] | None = None,
) -> IndexedModel:
    """Publish records as a searchable collection, or publish an update of one.

        shop = firth.index("products.csv", "shop", model="potion", id_field="sku", field=["price"])
        shop = firth.index([{"sku": "A7", "text": "kettle", "price": 30}], parent=shop, delete=["B2"])

    A field's name matches in any letter case, and a.b selects a nested field.

    Args:
        records: A path or a list of paths, to files or directories in any corpus format; an iterable of dicts; or a
            pandas or Polars DataFrame. An update may have none.
        name: The collection's name. The default is that of `parent`.
        model: The encoder: any version with dense text vectors. With `parent`, another encoder than the parent's
            encodes all records again.
        id_field: The field with each record's id. The default is "id" or "_id"; without either, records are numbered.
        text_field: The fields to encode and search, which are joined by a space. The default is "text".
        field: The other fields to store, for results and filters. With `parent`, they are added to its fields.
        vector_field: The field with each record's own vector, instead of `model`.
        language: The stemmer of the lexical index: a Snowball code or name, or "none". The default is that of `parent`,
            or else English.
        parent: The collection to update. Each record is added, or replaces the whole record with the same id.
        delete: The ids to delete from `parent`, or a `Path` to a file of them.
        compact: Merge all segments of `parent`, so that the new version's files contain no deleted record.
        adapt: Tune the encoder, a static text model, on the text of all records. It needs the `train` extra.
        pairs: With `adapt`, queries and the ids of their relevant records: a file or DataFrame with the fields "query"
            and "id", or an iterable of such dicts or of (query, id) tuples.
        device: Where `adapt` runs: "cpu", "cuda" or "mps". "auto" selects CUDA if it is available.
        seed: The random seed of `adapt`.
        format: The files' format. By default, it is detected from each file's suffix or content.
        encoding: The files' text encoding. A byte order mark overrides it.
        quoting: "csv" or "none", for a delimited file whose quotation marks are ambiguous.
        store: The store's directory. The default is that of a `Model` in `parent` or `model`, then FIRTH_STORE, and
            then the user data directory.

    Returns:
        The published version, opened. Its `report` has the numbers of added, changed and removed records.

    Raises:
        InputError: An option or a record is invalid. Nothing is published.
        ConflictError: The update would lose the changes of a later version than `parent`.
    """
    target = Store(store if store is not None else _find_store_root(parent, model))
    parent_ref = _get_parent_ref(target, parent)
    if not (name := name or (parent_ref and parse_ref(parent_ref).name)):
        raise InputError("Set `name` to the collection's name, or `parent` to the collection to update.")
    target.check_writable_name(name)
    if model is not None and vector_field:
        raise InputError("Set either `model` or `vector_field`, not both.")
    _check_adaptation(adapt, pairs, device, seed)
    if parent is None:
        _check_new_collection(target, name, has_vectors=model is not None or bool(vector_field), delete=delete)
    elif records is None and delete is None and model is None and not (compact or adapt or language):
        raise InputError("The update is empty. Give records to add or replace, or set `delete`.")
    for option, value, choices in ("format", format, CorpusFormat), ("quoting", quoting, Quoting):
        if value is not None:
            check_choice(f"`{option}`", value, choices)
    settings = FieldSettings(id_field, _to_names(text_field) or None, _to_names(field), vector_field or None)
    encoder = Embeddings(target.open(model)) if isinstance(model, str) else None if model is None else model.embeddings
    with (
        lock_parent(target, parent_ref, name) if parent_ref else nullcontext((None, None)) as (version, number),
        target.create_draft() as draft,
    ):
        options, update = ReadOptions(format, encoding, quoting, draft.directory.parent), None
        if version:
            update = CollectionUpdate(Collection(version))
            settings = _inherit_settings(update.parent.record, settings)
            encoder = _choose_encoder(version, encoder)
            update.delete_records(_read_deleted_ids(delete, update.parent.record.id_field, options))
        builder = CollectionBuilder(draft, encoder, settings, update)
        if adapt:
            parsed_pairs = () if pairs is None else read_pairs(pairs, settings.id_field, options)
            builder.enable_adaptation(AdaptationOptions(parsed_pairs, device, seed))
        paths, objects = split_paths(records)
        if paths:
            files = RecordFiles(paths, target.root, settings, options, is_update=update is not None)
            with create_progress_bar("indexing", files.size, "B") as bar:
                files.on_read, builder.logs_progress = bar.update, bool(bar.disable)
                builder.write_records(files.open_sources(), compact, language)
        else:
            with create_progress_bar("indexing", len(records) if isinstance(records, Sized) else 0, " records") as bar:
                builder.logs_progress = bool(bar.disable)
                builder.write_records([] if objects is None else [open_object(objects, bar.update)], compact, language)
        return IndexedModel(*builder.publish(target, name, number, files.opener.sources if paths else []))


def _find_store_root(*models: str | Model | None) -> os.PathLike[str] | None:
    return next((model.version.store_root for model in models if isinstance(model, Model)), None)


def _get_parent_ref(store: Store, parent: str | Model | None) -> str | None:
    if isinstance(parent, Model) and store.open(parent.ref).manifest.digest != parent.version.manifest.digest:
        raise InputError(f"`parent` is not the {parent.ref} of this store. Omit `store`, or pull the collection first.")
    return parent.ref if isinstance(parent, Model) else parent


def _check_new_collection(store: Store, name: str, has_vectors: bool, delete: object) -> None:
    if delete is not None:
        raise InputError("`delete` needs `parent`, the collection to delete from.")
    if not has_vectors:
        raise InputError(
            "Set `model` to a model with text vectors, `vector_field` to the field with your own vectors, or "
            "`parent` to the collection to update."
        )
    with suppress(UnknownModelError, DamagedVersionError):
        if not store.open(name).manifest.content.collection:
            raise InputError(f"{name!r} is a model, which a collection would replace for its clients. Change `name`.")


def _check_adaptation(adapt: bool, pairs: object, device: str, seed: int) -> None:
    check_choice("`device`", device, Device)
    if not isinstance(seed, int) or not 0 <= seed < 2**63:
        raise InputError(f"`seed` is {seed!r:.80}, expected an integer from 0 to 2**63 - 1.")
    if adapt:
        require_extra("train", "Adapting an encoder", "torch")
    elif pairs is not None:
        raise InputError("`pairs` is only used to adapt the encoder. Add `adapt=True`.")


def _choose_encoder(parent: Version, model: Embeddings | None) -> Embeddings:
    """Return `model` if it replaces the parent's encoder, and otherwise the parent."""
    original = parent.manifest.provenance.encoder
    is_adapted = parent.manifest.provenance.options.get(ADAPTED_OPTION)
    digests = (parent.manifest.digest, original.digest if original and not is_adapted else None)
    if model is None or model.version.manifest.digest in digests:
        return Embeddings(parent)
    if original is None:
        raise InputError(f"{parent.ref} has its records' own vectors. Omit `model`, or index without `parent`.")
    label = f"an adaptation of {original.ref}" if is_adapted else original.ref
    log_progress(f"{parent.ref} was encoded by {label}, so all its records are encoded again by {model.ref}")
    return model


def _read_deleted_ids(
    delete: Iterable[str | int] | os.PathLike[str] | None, id_field: str, options: ReadOptions
) -> Iterator[str]:
    if isinstance(delete, os.PathLike):
        yield from read_ids(Path(delete), id_field, options)
    elif isinstance(delete, Mapping) or hasattr(delete, "columns"):  # Iterating over it would give its column names.
        raise InputError(f"`delete` is a {type(delete).__name__}, expected a list of ids. Pass its column of ids.")
    elif isinstance(delete, str | bytes) or not isinstance(delete, Iterable | None):
        raise InputError(f"`delete` is {delete!r:.80}, expected a list of ids, or a Path to a file of them.")
    elif delete is not None:
        for number, value in enumerate(delete, 1):
            if (record_id := convert_id(value, f"`delete`, item {number:,}")) is None:
                raise InputError(f"`delete`, item {number:,}: found {value!r}, expected an id.")
            yield record_id


def _to_names(names: FieldNames) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names or ()))


def _inherit_settings(record: CollectionRecord, given: FieldSettings) -> FieldSettings:
    """Return the parent's settings. Raise InputError if `given` sets one of them to a different value."""
    stored = FieldSettings(record.id_field, (*record.text_fields,), (*record.stored_fields,), record.vector_field)
    for option, value, expected in (
        ("id_field", _to_names(given.id_field), _to_names(stored.id_field)),
        ("text_field", given.text_fields, stored.text_fields or ()),
        ("vector_field", _to_names(given.vector_field), _to_names(stored.vector_field)),
    ):
        if value and [*map(str.casefold, value)] != [*map(str.casefold, expected)]:
            raise InputError(
                f"`{option}` is {format_field_names(value)}, but the collection has "
                f"{format_field_names(expected) or 'none'}. Omit it, or index all records again without `parent`."
            )
    known = {*map(str.casefold, stored.stored_fields)}
    added = (name for name in given.stored_fields if name.casefold() not in known)
    return FieldSettings(stored.id_field, stored.text_fields, (*stored.stored_fields, *added), stored.vector_field)
