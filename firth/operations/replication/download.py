"""Downloading and validating a version from a remote store, whose files are not trusted."""

import json

import numpy as np

from firth.collection.collection import Collection
from firth.collection.dense.builder import write_dense_index
from firth.core.embeddings import Embeddings
from firth.operations.replication.shared_files import link_shared_files
from firth.search.index_builder import INDEX_FILES, IndexChoice, build_index, build_inverted_index
from firth.text.drift.forms import WordForms
from firth_store.collection import SEGMENT_PREFIX
from firth_store.draft import Draft
from firth_store.errors import DamagedVersionError, make_damaged_error
from firth_store.manifest import MANIFEST_CHECKSUM_FILE, MANIFEST_FILE, Manifest
from firth_store.refs import VersionId
from firth_store.remote import RemoteStore
from firth_store.sparse import SparseMatrix
from firth_store.store import Store
from firth_store.version import Version

# Every query allocates memory per column, so a wider matrix must have at least as many values as columns.
_MAX_SPARSE_COLUMNS = 1 << 24


def download_version(store: Store, remote: RemoteStore, version_id: VersionId, trust_index: bool, repair: bool) -> bool:
    """Download a version, validate its content, and publish it under the same name and number.

    Args:
        store: The destination.
        remote: The source.
        version_id: The version to copy.
        trust_index: Download the search index instead of rebuilding it.
        repair: If `store` already has the version, verify it and replace it if it is damaged.

    Returns:
        False if `store` already had the version.

    Raises:
        ConflictError: `store` has used the number for different content.
        DamagedVersionError: The remote files are invalid, or the local copy is damaged and `repair` is False.
    """
    (name, number), ref = version_id, version_id.ref
    manifest, raw_manifest = remote.read_manifest(name, number)
    if exists := store.check_version_digest(name, number, manifest.digest):
        try:
            version = store.open(ref)
            if repair:
                version.verify()
            return False
        except DamagedVersionError as error:
            if not repair:
                raise DamagedVersionError(f"{ref} is damaged in this store. Pull it with `repair=True`.") from error
    remote_ref = f"{ref} at {remote.label}"
    files = {file: record for file, record in manifest.files.items() if trust_index or not record.derived}
    reserved_files = files.keys() & {MANIFEST_FILE, MANIFEST_CHECKSUM_FILE}
    if reserved_files := reserved_files | {file for file in files if not trust_index and _is_index_file(file)}:
        raise make_damaged_error(remote_ref, f"it lists {min(reserved_files)} as its content")
    with store.create_draft() as draft:
        linked_files = link_shared_files(store, draft, version_id, manifest, files)
        remote.download(name, number, {file: files[file] for file in files.keys() - linked_files}, draft.directory)
        draft_manifest = manifest.model_copy(update={"files": files, "index": None})
        _check_content(Version(remote_ref, draft.directory, draft_manifest))
        draft.seal_with_manifest(raw_manifest if trust_index else _rebuild_index(draft, manifest, raw_manifest))
        if exists:
            store.restore(name, number, draft)
        else:
            store.publish(name, draft, number)
    return True


def _is_index_file(name: str) -> bool:
    return name in INDEX_FILES or (name.startswith(SEGMENT_PREFIX) and name.split(".")[1:2] == ["dense"])


def _check_content(version: Version) -> None:
    """Check the invariants that queries rely on. Checksums prove only that the files are what the sender wrote."""
    embeddings = Embeddings(version)
    collection = version.manifest.content.collection
    if not len(embeddings.words) and not (collection and "texts" not in embeddings.abilities):
        raise version.make_damaged_error("it has no words")
    if not embeddings.words.is_valid() or embeddings.counts.min(initial=0) < 0:
        raise version.make_damaged_error("its word offsets, word order or counts are invalid")
    embeddings.entry_index.check()
    if isinstance(embeddings.reduction_hook, WordForms):
        embeddings.reduction_hook.check_files()
    content = version.manifest.content
    if "sparse" in content.requires:
        matrix = version.load_sparse("vectors", content.words, content.dim, check_values=True)
        if "dense" in content.requires or content.subwords or matrix.dim > max(_MAX_SPARSE_COLUMNS, len(matrix.values)):
            raise version.make_damaged_error("its sparse vectors are invalid")
    embeddings.pooling  # noqa: B018 (loading validates its arrays)
    if embeddings.algorithm:
        embeddings.algorithm.check_files()
    if "dense" in embeddings.abilities:
        _check_vectors(embeddings)
    if collection:
        text_dim = embeddings.text_dim if "texts" in embeddings.abilities else None
        if text_dim != (None if collection.vector_field else collection.dim) or embeddings.is_sparse:
            raise version.make_damaged_error("its encoder does not match its records' vectors")
        Collection(version).check_files()


def _check_vectors(embeddings: Embeddings) -> None:
    version, erased = embeddings.version, embeddings.erased_directions
    has_valid_shape = erased.shape[1:] == (embeddings.vectors.dim,) and erased.dtype == np.float64
    # Each direction is a unit vector, or a shorter one if the version's dimension has been reduced.
    if not has_valid_shape or not all(largest == 0 or 1e-30 < largest < 2 for largest in np.abs(erased).max(axis=1)):
        raise version.make_damaged_error("its erased directions are invalid")
    try:
        if embeddings.subwords:
            embeddings.compose_from_subwords(["word"])
    except (ValueError, LookupError, ArithmeticError) as error:
        raise version.make_damaged_error("its subword configuration is invalid") from error
    blocks = version.load_matrix("vectors", len(embeddings.words)).iterate_blocks()
    with np.errstate(all="ignore"):
        if not all(np.isfinite(block).all() for block in blocks):
            raise version.make_non_finite_error()


def _rebuild_index(draft: Draft, manifest: Manifest, raw_manifest: bytes) -> bytes:
    """Build the draft's search index, and return the manifest updated for it.

    FAISS does not validate index files, so a crafted one could run code in a server. The digest excludes the index.
    """
    choice: IndexChoice = "approximate" if manifest.index and not manifest.index.exact else "exact"
    collection = manifest.content.collection
    index = build_index(draft, choice) if "dense" in manifest.content.requires and not collection else None
    for segment in collection.segments if collection else ():
        if not any(draft.directory.glob(f"{segment.prefix}dense.*")):  # Otherwise a local version's index is linked.
            write_dense_index(draft, segment.prefix)
    if "sparse" in manifest.content.requires:
        build_inverted_index(draft, SparseMatrix.load(draft.directory, "vectors", manifest.content.dim))
    fields = json.loads(raw_manifest)  # Edit the raw JSON, to preserve keys that a later release added.
    content_files = {file: record for file, record in fields["files"].items() if not manifest.files[file].derived}
    index_files = draft.compute_file_records(exclude=content_files)
    fields["files"] = content_files | {file: record.model_dump() for file, record in index_files.items()}
    fields["index"] = index and index.model_dump(mode="json")
    return json.dumps(fields, indent=2).encode() + b"\n"
