"""The read interface that a local store and a remote store share."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right

from firth_store.errors import UnknownModelError
from firth_store.refs import ParsedRef


class VersionRegistry(ABC):
    """A collection of named models, each with numbered versions and aliases.

    Attributes:
        label: Identifies the registry in error messages.
        empty_remedy: What to tell the user if the registry has no models.
    """

    label: str
    empty_remedy: str

    @abstractmethod
    def list_names(self) -> list[str]:
        """Return the sorted model names."""

    @abstractmethod
    def list_versions(self, name: str) -> list[int]:
        """Return the version numbers of the model `name` in ascending order, or [] if it does not exist."""

    @abstractmethod
    def list_aliases(self, name: str) -> dict[str, int]:
        """Return each alias of the model `name` with its version number, which is 0 if the alias is damaged."""

    @abstractmethod
    def read_alias(self, name: str, alias: str) -> int | None:
        """Return the alias's version number, 0 if the alias is damaged, or None if it does not exist."""

    @abstractmethod
    def has_case_conflict(self, name: str) -> bool:
        """Return whether reading `name` could reach a model whose name differs only in letter case."""

    def select_version(self, ref: ParsedRef, numbers: list[int], alias_target: int | None = None) -> int:
        """Return the version number that `ref` selects.

        Args:
            ref: The REF to resolve.
            numbers: The model's version numbers, in ascending order.
            alias_target: The version number of the alias that `ref` uses, if that alias exists.

        Raises:
            UnknownModelError: The model or the selected version does not exist. The message lists what does.
        """
        if not numbers:
            names = ", ".join(self.list_names()[:20])
            remedy = f"It has: {names}." if names else f"It has no models. {self.empty_remedy}"
            raise UnknownModelError(f"{self.label} has no model named {ref.name!r}. {remedy}")
        number = ref.number or alias_target or (0 if ref.alias else numbers[-1])
        if bisect_left(numbers, number) == bisect_right(numbers, number):
            choices = ", ".join(f"{ref.name}@{choice}" for choice in [*numbers[-10:], *self.list_aliases(ref.name)])
            target_text = f" (version {alias_target})" if alias_target else ""
            raise UnknownModelError(f"{ref}{target_text} does not exist. {self.label} has {choices}.")
        return number
