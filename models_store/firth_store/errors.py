"""The base of Firth's exception hierarchy, and the store's exceptions. `firth.errors` defines the others."""


class FirthError(Exception):
    """Base class of the errors that a user can correct. The message states the problem and the remedy.

    Attributes:
        code: Identifies the class in HTTP error responses and in the failed items of a batch.
    """

    code = "error"


class InputError(FirthError):
    """A name, option, query or file is invalid."""

    code = "invalid_input"


class UnknownModelError(FirthError):
    """A REF resolves to no version in the store."""

    code = "unknown_model"


class ConflictError(FirthError):
    """A change would break an alias, or assign one number to two different versions."""

    code = "conflict"


class StorageError(FirthError):
    """Object storage is unreachable, or rejected a request."""


class DamagedVersionError(FirthError):
    """A version's files do not match its manifest."""

    code = "damaged_version"


class UnsupportedVersionError(FirthError):
    """A version requires a newer release of Firth."""

    code = "unsupported_version"


def make_damaged_error(ref: str, problem: str) -> DamagedVersionError:
    """Create the error for version `ref`, where `problem` is a clause that describes the damage."""
    return DamagedVersionError(f"{ref} is damaged: {problem}. Restore it from a backup, or create it again.")


def make_unsupported_error(ref: str, requirement: str) -> UnsupportedVersionError:
    """Create the error for version `ref`, where `requirement` names the format or feature that this release lacks."""
    return UnsupportedVersionError(f"{ref} needs {requirement}. Upgrade Firth to open it.")
