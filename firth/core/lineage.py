"""Finds a derived version's original algorithm, and the abilities that a new version would remove from a name."""

from collections.abc import Collection

from firth.core.algorithm_registry import Ability, get_abilities
from firth.errors import FirthError, InputError
from firth_store.store import Store
from firth_store.version import Version

_DERIVED_ALGOS = {"compressed", "debiased", "aligned"}
# The abilities of any dense word vectors, and word2vec's predictions, which are a by-product of training.
_WORD_VECTOR_ABILITIES = {"vectors", "dense", "texts", "fill", "contexts"}


def find_origin_algo(version: Version) -> str | None:
    """Return the `algo` of the nearest version, itself included, that is not compressed, debiased or aligned.

    Return None if `origin_algo` is not recorded and that ancestor is no longer in the store.
    """
    provenance, store = version.manifest.provenance, Store(version.store_root)
    visited_refs = {version.ref}
    while provenance.algo in _DERIVED_ALGOS and not provenance.origin_algo:
        if (parent := provenance.parent) is None or parent.ref in visited_refs:
            return None
        visited_refs.add(parent.ref)
        try:
            manifest = store.open(parent.ref).manifest
        except FirthError:
            return None
        if manifest.digest != parent.digest:
            return None
        provenance = manifest.provenance
    return provenance.origin_algo or provenance.algo


def list_displaced_abilities(store: Store, name: str, kept_abilities: Collection[str] = ()) -> list[Ability]:
    """Return the abilities that clients of `name` would lose if it served word vectors with `kept_abilities`."""
    try:
        current = get_abilities(store.open(name).manifest.content)
    except FirthError:
        return []
    return [ability for ability in current if ability not in _WORD_VECTOR_ABILITIES and ability not in kept_abilities]


def serves_collection(store: Store, name: str) -> bool:
    """Return whether `name` currently resolves to a collection."""
    try:
        return store.open(name).manifest.content.collection is not None
    except FirthError:
        return False


def reject_collection(version: Version, operation: str) -> None:
    """Raise InputError if `version` is a collection, whose stored vectors `operation` would not keep consistent."""
    if version.manifest.content.collection:
        encoder = version.manifest.provenance.encoder
        remedy = f" Use its encoder, {encoder.ref}, and then index the records with the result." if encoder else ""
        raise InputError(f"{version.ref} is a collection, which {operation} does not support.{remedy}")
