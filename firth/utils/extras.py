"""Checks for optional dependencies."""

from importlib.util import find_spec

from firth.errors import FirthError


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Check that an optional extra is installed, without importing it.

    Args:
        extra: The extra's name, such as "plot".
        purpose: The subject of the error message, such as "Plotting".
        modules: The top-level modules that the extra provides.

    Raises:
        FirthError: A module is missing. The message gives the install command.
    """
    if missing := [module for module in modules if find_spec(module) is None]:
        raise FirthError(
            f"{purpose} needs the `{extra}` extra ({', '.join(missing)} not found). "
            f"In a clone of Firth, run: pip install '.[{extra}]'"
        )
