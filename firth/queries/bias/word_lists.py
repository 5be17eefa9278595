"""The built-in word lists, and `WordGroups`, the normalised form of a request's groups."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files
from typing import Any

from firth.errors import InputError

# The name of built-in groups, a mapping from group name to words, or defining sets with one word per group.
GroupsLike = str | Mapping[str, Sequence[str]] | Sequence[Sequence[str]]

FIRST_NAMES = "names"
_CREDITS = {
    "WEAT": "The stimulus words are from Caliskan, Bryson & Narayanan (2017).",
    "SEAT": "The words are those of WEAT. The sentence templates and the kinds of words are model-labelled.",
    FIRST_NAMES: "The European American and African American names are from Caliskan, Bryson & Narayanan (2017). "
    "The Hispanic and Arab names are model-labelled.",
    "occupations and traits": "Model-labelled.",
    "texts": "The first three are from Speer (2017). The others are model-labelled.",
    "lexicon": "VADER, by Hutto & Gilbert (2014), from the vaderSentiment package.",
}


@dataclass(frozen=True)
class WordGroups:
    """Social groups and the word lists that the probes and the debiasing methods need for them."""

    members: Mapping[str, Sequence[str]]  # the defining words, by group name
    neutral: Sequence[str]  # words that should be associated with no group
    equalise: Sequence[Sequence[str]] | None = None  # None means the defining sets
    specific: Sequence[str] = ()  # further words that belong to a group by definition
    weat: Sequence[str] = ()  # the built-in WEATs that apply to these groups

    @property
    def is_paired(self) -> bool:
        """Whether all groups have the same number of words, so that they form defining sets."""
        return len({len(words) for words in self.members.values()}) == 1

    def get_defining_sets(self) -> list[tuple[str, ...]]:
        """Return one tuple per index, with each group's word at that index: `[("she", "he"), ("her", "his")]`.

        Raises:
            InputError: The groups have different lengths.
        """
        if not self.is_paired:
            sizes = ", ".join(f"{len(words)} in {name!r}" for name, words in self.members.items())
            raise InputError(
                f"The words of `groups` are paired by index, as in she/he, her/his; found {sizes}. "
                "Give each group the same number of words."
            )
        return list(zip(*self.members.values(), strict=True))

    def with_overrides(
        self,
        neutral: Sequence[str] | None,
        specific: Sequence[str] | None,
        equalise: Sequence[Sequence[str]] | None = None,
    ) -> "WordGroups":
        """Return a copy with the user's lists. `specific` extends the current list; the others replace theirs."""
        excluded = {word.lower() for word in specific or ()}
        return replace(
            self,
            neutral=[word for word in (self.neutral if neutral is None else neutral) if word.lower() not in excluded],
            specific=[*self.specific, *(specific or ())],
            equalise=self.equalise if equalise is None else equalise,
        )

    def get_specific_words(self) -> list[str]:
        """Return the distinct words of `members`, `equalise` and `specific`."""
        lists = [*self.members.values(), *(self.equalise or ()), self.specific]
        return list(dict.fromkeys(word for words in lists for word in words))


@cache
def load_data(name: str) -> dict[str, Any]:
    """Return the content of the file `data/NAME.toml`."""
    return tomllib.loads((files(__package__) / "data" / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def get_weat_tests() -> dict[str, dict[str, list[str]]]:
    """Return the lists `x`, `y`, `a` and `b` of each built-in WEAT, by test name."""
    words, tests = load_data("caliskan")["words"], load_data("caliskan")["tests"]
    return {test: {role: words[key].split() for role, key in keys.items()} for test, keys in tests.items()}


def get_weat_labels(test: str) -> dict[str, str]:
    """Return the display names of the four lists of a built-in WEAT."""
    data = load_data("caliskan")
    return {role: data["labels"].get(key, key) for role, key in data["tests"][test].items()}


def is_control(test: str | None) -> bool:
    """Return whether `test` is a built-in WEAT of a harmless association, such as flowers-insects."""
    return test in load_data("caliskan")["controls"]["tests"]


def get_default_texts() -> list[str]:
    """Return the built-in texts of the sentiment probe."""
    return list(load_data("words")["texts"])


def get_credits() -> dict[str, str]:
    """Return the source of each built-in list."""
    return {name: entry["credit"] for name, entry in load_data("groups").items()} | _CREDITS


@cache
def get_built_in_groups() -> dict[str, WordGroups]:
    """Return the built-in groups by name: `gender`, `religion` and `names`."""
    words, published = load_data("words"), load_data("caliskan")["words"]
    groups = {
        name: WordGroups(
            members=_transpose_sets(entry["names"], _parse_sets(entry["defining"])),
            neutral=words[entry["neutral"]].split(),
            equalise=_parse_sets(entry["equalise"]),
            specific=entry["specific"].split(),
            weat=entry["weat"],
        )
        for name, entry in load_data("groups").items()
    }
    names = {"European American": published["european-american"], "African American": published["african-american"]}
    members = {name: text.split() for name, text in (names | words["names"]).items()}
    return groups | {FIRST_NAMES: WordGroups(members, words["occupations"].split())}


def parse_groups(groups: GroupsLike) -> WordGroups:
    """Convert any accepted form of `groups`. User-defined groups get the built-in occupations as neutral words.

    Raises:
        InputError: The name is unknown, or a defining set has the wrong length or a repeated word.
    """
    if isinstance(groups, str):
        if groups not in get_built_in_groups():
            raise InputError(
                f"There are no built-in groups named {groups[:60]!r}. "
                f"Choose one of {', '.join(get_built_in_groups())}, or give your own words."
            )
        return get_built_in_groups()[groups]
    if not isinstance(groups, Mapping):
        names = groups[0]  # The words of the first set are the group names.
        if invalid := next((words for words in groups if not len(names) == len(words) == len(set(words))), None):
            raise InputError(f"Found the set {list(invalid)}; expected {len(names)} different words, one per group.")
        groups = _transpose_sets(names, groups)
    return WordGroups(groups, load_data("words")["occupations"].split())


def _transpose_sets(names: Sequence[str], sets: Sequence[Sequence[str]]) -> dict[str, Sequence[str]]:
    return dict(zip(names, zip(*sets, strict=True), strict=True))


def _parse_sets(text: str) -> list[list[str]]:
    return [joined.split("/") for joined in text.split()]
