"""Inference for an n-gram model in back-off form, stored as a trie of sorted arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from firth.algorithms.language_model import BlankContext, BlankScores, EncodedSentence, LanguageModel, LogScores
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary

Ids = NDArray[np.integer]
MAX_ORDER = 10
_MIN_VECTORIZED_SEARCHES = 150


class NgramLevel(NamedTuple):
    """The n-grams of one length. An n-gram's node is its index in these arrays; a unigram's node is its id.

    Each field is stored as an array, named by `get_array_name`.
    """

    keys: NDArray[np.int64]  # ascending: the node of the (n-1)-gram prefix * outcome_count + the id of the last word
    logs: NDArray[np.float32]  # log P(last word | prefix)
    backoffs: NDArray[np.float32]  # log back-off weight of the n-gram as a context; empty at the highest order


@dataclass(frozen=True)
class NgramTrie:
    """The levels of an n-gram model, from unigrams up.

    No stored n-gram crosses a sentence boundary, so lookups need not check for one.
    """

    levels: list[NgramLevel]

    @property
    def outcome_count(self) -> int:
        """The vocabulary size, plus the unknown word and the sentence end."""
        return len(self.levels[0].logs)

    def score_outcomes(self, ids: Ids) -> LogScores:
        """Return the log-probability of each of `ids`, which are whole sentences with the end id after each."""
        scores = self.levels[0].logs[ids].astype(np.float64)
        positions = np.arange(len(ids))
        nodes = np.append(self.outcome_count - 1, ids[:-1])  # the context of each position
        for depth, level in enumerate(self.levels[1:], 1):
            scores[positions] += self.levels[depth - 1].backoffs[nodes]
            matches, nodes = self._find_children(depth, nodes, ids[positions])
            positions = positions[matches]
            scores[positions] = level.logs[nodes]
            has_next = positions + 1 < len(ids)
            positions, nodes = positions[has_next] + 1, nodes[has_next]
        return scores

    def score_window(self, left: list[int], right: list[int]) -> LogScores:
        """Return log P(outcome, *right | left) for every outcome."""
        all_outcomes, total = slice(None), np.zeros(self.outcome_count, np.float32)
        # For the last 1, 2, ... words: the outcomes in the blank with which that n-gram occurs, and its nodes.
        contexts: list[tuple[Any, Ids]] = []
        for position, word in enumerate([*left, None, *right]):
            nodes = self.levels[0].keys if word is None else np.array([word])
            scores, next_contexts = np.empty_like(total), [(all_outcomes, nodes)]
            scores[:] = self.levels[0].logs[nodes]
            for depth, (candidates, nodes) in enumerate(contexts[: len(self.levels) - 1], 1):
                if not len(nodes):
                    break
                scores[candidates] += self.levels[depth - 1].backoffs[nodes]
                if word is None:
                    candidates, nodes = self._list_children(depth, int(nodes[0]))
                else:
                    matches, nodes = self._find_children(depth, nodes, word)
                    if position - depth <= len(left) < position:  # The context contains the blank.
                        candidates = matches if candidates is all_outcomes else candidates[matches]
                if len(nodes):
                    scores[candidates] = self.levels[depth].logs[nodes]
                next_contexts.append((candidates, nodes))
            contexts = next_contexts
            if position >= len(left):
                total += scores
        return total

    def _find_children(self, depth: int, nodes: Ids, words: Ids | int) -> tuple[Ids, Ids]:
        """Return the indices of the `nodes` that have a child for their word, and those children."""
        keys, queries = self.levels[depth].keys, nodes * self.outcome_count + words
        children = _search_keys(keys, queries)
        matches = np.flatnonzero(keys[children] == queries)
        return matches, children[matches]

    def _list_children(self, depth: int, node: int) -> tuple[Ids, Ids]:
        """Return the last words and the nodes of all children of `node`."""
        keys, first_key = self.levels[depth].keys, node * self.outcome_count
        start, stop = keys.searchsorted([first_key, first_key + self.outcome_count])
        return keys[start:stop] - first_key, np.arange(start, stop)


def _search_keys(keys: NDArray[np.int64], queries: Ids) -> Ids:
    """Return the index of each query in the sorted `keys`, or an arbitrary valid index if it is absent.

    Many binary searches advance in lockstep, so that their cache misses overlap.
    """
    if len(queries) < _MIN_VECTORIZED_SEARCHES:
        return keys[:-1].searchsorted(queries)
    indices, width = np.zeros(len(queries), np.int64), len(keys)
    while half := width // 2:
        indices += (keys[half:].take(indices) <= queries) * half
        width -= half
    return indices


def get_array_name(length: int, field: str) -> str:
    """Return the name of the stored array for one `NgramLevel` field of the n-grams of `length` words."""
    return f"{length}-grams.{field}"


class _NgramSettings(BaseModel):
    order: int = Field(ge=1, le=MAX_ORDER)


class NgramModel(LanguageModel):
    """The language model of an `ngram` version."""

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        order = _NgramSettings.model_validate(settings).order
        self.trie = NgramTrie([self._load_level(length, length == order) for length in range(1, order + 1)])

    def _load_level(self, length: int, is_highest: bool) -> NgramLevel:
        keys = self.version.load_array(
            get_array_name(length, "keys"), np.int64, self.end_id + 1 if length == 1 else None
        )
        logs = self.version.load_array(get_array_name(length, "logs"), np.float32, len(keys))
        backoffs = self.version.load_array(
            get_array_name(length, "backoffs"), np.float32, 0 if is_highest else len(keys)
        )
        return NgramLevel(keys, logs, backoffs)

    def check_files(self) -> None:
        context_count = 1
        for length, (keys, logs, backoffs) in enumerate(self.trie.levels, 1):
            is_ascending = len(keys) and (keys[1:] > keys[:-1]).all()
            if not (is_ascending and keys[0] >= 0 and keys[-1] < context_count * self.trie.outcome_count):
                raise self.version.make_damaged_error(f"its {length}-gram keys are unsorted or out of range")
            if not (np.isfinite(logs).all() and np.isfinite(backoffs).all()):
                raise self.version.make_damaged_error(f"its {length}-grams have a probability that is not finite")
            context_count = len(keys)

    def score_outcomes(self, sentences: Sequence[EncodedSentence]) -> LogScores:
        return self.trie.score_outcomes(self.concatenate_ids(sentences))

    def score_blank(self, blank: BlankContext) -> BlankScores:
        """Use `order - 1` tokens on each side."""
        width, (left, right, ends_sentence) = len(self.trie.levels) - 1, blank
        suffix = slice(-width, None) if width else slice(0)
        after = [*right.ids, self.end_id] if ends_sentence else right.ids
        scores = self.trie.score_window([self.end_id, *left.ids][suffix], after[:width])
        return BlankScores(scores[: len(self.words)], left.tokens[suffix] + right.tokens[:width])
