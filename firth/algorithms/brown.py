"""Lookups in Brown clusters."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from firth.core.algorithm_registry import Algorithm
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary


class _BrownSettings(BaseModel):
    clusters: int


class BrownModel(Algorithm):
    """The clusters of a `brown` version.

    Cluster ids follow the sort order of the bit strings, so a subtree is a contiguous range of ids.
    """

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        self.clusters = version.load_array("clusters", np.int32, len(words))  # the cluster id of each word
        self._bits = version.load_strings("bits", _BrownSettings.model_validate(settings).clusters)

    def check_files(self) -> None:
        bits = self._bits
        paths = bits.get_first_words(len(bits)) if len(bits) and bits.is_valid() else []
        is_sorted = paths == sorted(set(paths)) and np.array_equal(bits.order, np.arange(len(paths)))
        is_binary = all(len(path) <= len(paths) and not path.strip("01") for path in paths)
        if not (is_sorted and is_binary and 0 <= self.clusters.min() <= self.clusters.max() < len(paths)):
            raise self.version.make_damaged_error("its cluster ids or bit strings are invalid")

    def get_bits(self, row: int) -> str:
        """Return the path from the root of the tree to the cluster of the word at `row`."""
        return self._bits[int(self.clusters[row])]

    def find_rows_with_prefix(self, prefix: str) -> NDArray[np.int64]:
        """Return the rows of the words whose bit strings start with `prefix`, which must match at least one."""
        cluster_ids = self._bits.find_prefix_rows(prefix)
        return np.flatnonzero((self.clusters >= cluster_ids[0]) & (self.clusters <= cluster_ids[-1]))
