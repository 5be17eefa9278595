"""Search over the inflected variants of a text for the one that changes a score most."""

import math
import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from firth.errors import InputError
from firth.queries.robustness.paradigms import get_paradigms, guess_paradigm

Choice = tuple[int, ...]  # the index of the chosen form in each slot; 0 is the original word

_WORD = re.compile(r"([^\W_]+(?:['’][^\W_]+)*)(?:\|([A-Z]+)(?![\w'’]))?")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n])\W*$")
_MAX_SENTENCE_GAP = 20  # the number of characters between two sentences
_MAX_EXHAUSTIVE_VARIANTS = 200
_MAX_PASSES = 3
_MIN_GAIN = 1e-9


class InflectionSlot(NamedTuple):
    """A word that can be inflected. `start` is its character offset, and `forms[0]` is the original word."""

    start: int
    forms: list[str]
    tag: str


class InflectionVariants:
    """The texts that result from inflecting the words of `tagged_text`, in which `duck|VERB` sets a part of speech.

    Each word keeps its part of speech and its letter case. A capitalised word inside a sentence is treated as a name,
    and is not inflected.

    Attributes:
        text: The input without tags.
        slots: The words that have more than one form.
        count: The number of variants, including the original.
        original: The choice that changes no word.
    """

    def __init__(self, tagged_text: str) -> None:
        self.text, self.slots = _WORD.sub(r"\1", tagged_text), []
        matches, removed_length = list(_WORD.finditer(tagged_text)), 0
        lowered = ["", *(match[1].lower().replace("’", "'") for match in matches), ""]
        for index, match in enumerate(matches, 1):
            (word, tag), start = match.groups(), match.start() - removed_length
            removed_length += len(match[0]) - len(word)
            if tag:
                paradigm = next((paradigm for paradigm in get_paradigms(lowered[index]) if paradigm.tag == tag), None)
            elif word.istitle() and not _SENTENCE_START.search(self.text, max(0, start - _MAX_SENTENCE_GAP), start):
                continue
            else:
                paradigm = guess_paradigm(*lowered[index - 1 : index + 2])
            if paradigm and len(paradigm.forms) > 1:
                apply_case = str.upper if word.isupper() else str.capitalize if word.istitle() else str
                other_forms = [apply_case(form) for form in paradigm.forms if form != lowered[index]]
                self.slots.append(InflectionSlot(start, [word, *other_forms], paradigm.tag))
        self.count = math.prod(len(slot.forms) for slot in self.slots)
        self.original: Choice = (0,) * len(self.slots)

    def render(self, choice: Choice) -> str:
        """Return the text with the chosen form in each slot."""
        parts, offset = [], 0
        for slot, form_index in zip(self.slots, choice, strict=True):
            parts += [self.text[offset : slot.start], slot.forms[form_index]]
            offset = slot.start + len(slot.forms[0])
        return "".join([*parts, self.text[offset:]])


class VariantSearch:
    """An exhaustive search if there are few variants, and otherwise greedy coordinate ascent.

    Args:
        variants: The search space.
        score: Returns a text's score, or NaN if it has none.
        max_changes: The maximum number of changed words.
        budget: The maximum number of texts to score.

    Raises:
        InputError: `budget` is too small for a greedy search.
    """

    def __init__(
        self, variants: InflectionVariants, score: Callable[[str], float], max_changes: int, budget: int
    ) -> None:
        self._variants, self._score, self._max_changes, self._budget = variants, score, max_changes, budget
        self.scores: dict[Choice, float] = {}
        self.exhaustive = variants.count <= min(budget, _MAX_EXHAUSTIVE_VARIANTS)
        if (form_count := sum(len(slot.forms) - 1 for slot in variants.slots)) * 3 > budget and not self.exhaustive:
            raise InputError(
                f"The text has {form_count:,} alternative word forms; for this model and text length, the limit is "
                f"{budget // 3:,}. Give one sentence at a time."
            )

    def maximise(self, sign: int) -> Choice:
        """Return the variant with the highest `sign * score`. Among equal scores, it has the fewest changes."""
        if self.exhaustive:
            return self._select_best(product(*(range(len(slot.forms)) for slot in self._variants.slots)), sign)
        # Morpheus visits the words from left to right. Here the most influential words go first, so that they are
        # the ones that `max_changes` admits.
        choice = self._variants.original
        best_singles = [self._select_best(self._vary_slot(choice, index), sign) for index in range(len(choice))]
        order = sorted(range(len(choice)), key=lambda index: -sign * self.scores[best_singles[index]])
        for _ in range(_MAX_PASSES):
            previous = choice
            for index in order:
                choice = self._select_best(self._vary_slot(choice, index), sign, choice)
            if choice == previous:
                break
        return choice

    def get_score(self, choice: Choice) -> float:
        """Return the score of a variant, which is computed once."""
        if choice not in self.scores:
            self.scores[choice] = self._score(self._variants.render(choice))
        return self.scores[choice]

    def _vary_slot(self, choice: Choice, index: int) -> Iterator[Choice]:
        form_count = len(self._variants.slots[index].forms)
        return ((*choice[:index], form_index, *choice[index + 1 :]) for form_index in range(form_count))

    def _select_best(self, choices: Iterator[Choice], sign: int, best: Choice | None = None) -> Choice:
        best = best or self._variants.original
        for choice in sorted(choices, key=_count_changes):
            is_within_budget = choice in self.scores or len(self.scores) < self._budget
            is_allowed = is_within_budget and _count_changes(choice) <= self._max_changes
            if is_allowed and sign * (self.get_score(choice) - self.get_score(best)) > _MIN_GAIN:
                best = choice
        return best


def _count_changes(choice: Choice) -> int:
    return len(choice) - choice.count(0)
