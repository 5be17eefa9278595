"""Reuses the files that a pulled collection shares with a version that the store already has."""

from contextlib import suppress

from firth.collection.segment import VECTORS_ARRAY
from firth_store.draft import Draft
from firth_store.errors import FirthError
from firth_store.manifest import FileRecord, Manifest
from firth_store.refs import VersionId
from firth_store.store import Store
from firth_store.version import Version

_MAX_DONOR_COUNT = 3


def link_shared_files(
    store: Store, draft: Draft, version_id: VersionId, manifest: Manifest, files: dict[str, FileRecord]
) -> set[str]:
    """Link those of `files` that a nearby version of the same name has intact, so that they are not downloaded.

    Unless `files` has the remote indexes, a segment's dense index is linked together with its vectors.

    Returns:
        The names of the linked files.
    """
    if (collection := manifest.content.collection) is None:
        return set()
    linked = set[str]()
    numbers = sorted({*store.list_versions(version_id.name)} - {version_id.number})
    for number in sorted(numbers, key=lambda number: abs(number - version_id.number))[:_MAX_DONOR_COUNT]:
        with suppress(FirthError):
            donor = store.open(f"{version_id.name}@{number}")
            donor_files = donor.manifest.files
            names = [name for name in files.keys() - linked if donor_files.get(name) == files[name]]
            names = [name for name in names if _is_intact(donor, [name])]
            for segment in collection.segments if files != manifest.files else ():
                if f"{segment.prefix}{VECTORS_ARRAY}.npy" in names:
                    derived = [name for name in donor_files if name.startswith(segment.prefix)]
                    derived = [name for name in derived if donor_files[name].derived and name not in files]
                    names += derived if _is_intact(donor, derived) else []
            draft.link_files(donor, names)
            linked.update(names)
    return linked


def _is_intact(version: Version, names: list[str]) -> bool:
    try:
        version.verify(names)
    except FirthError:
        return False
    return True
