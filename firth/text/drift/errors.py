"""The error for a version whose tokens the installed libraries do not reproduce."""

import sys
from collections.abc import Iterable
from importlib import metadata

from firth.errors import UnsupportedVersionError
from firth_store.version import Version


def create_drift_error(version: Version, problem: str, libraries: Iterable[str]) -> UnsupportedVersionError:
    """Return the error for `problem`, with the command that restores the version's recorded libraries.

    `libraries` are the distributions that can cause `problem`. The name "python" stands for its Unicode tables.
    """
    recorded = version.manifest.provenance.libraries
    names = [name for name in libraries if name in recorded]
    changed = [name for name in names if recorded[name] != get_release(name)] or names
    pins = " ".join(f"{name}=={recorded[name]}" for name in changed if name != "python")
    remedies = [f"run `pip install {pins}`"] if pins else []
    if "python" in changed:
        remedies.append(f"use Python {recorded['python']}")
    remedy = " and ".join(remedies) or "install the libraries that it was built with"
    return UnsupportedVersionError(
        f"{version.ref} was built with other text libraries: {problem}. To restore its behaviour, {remedy}; "
        "or train or import it again with the installed libraries."
    )


def get_release(library: str) -> str:
    """Return the installed version of the distribution `library`, or MAJOR.MINOR for "python"."""
    return "{}.{}".format(*sys.version_info) if library == "python" else metadata.version(library)
