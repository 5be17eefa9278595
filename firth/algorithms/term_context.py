"""The column labels of term-context matrices."""

from collections.abc import Mapping
from typing import TypedDict

import numpy as np

from firth.core.algorithm_registry import Algorithm
from firth_store.version import Version
from firth_store.vocabulary import Vocabulary


class ColumnFields(TypedDict):
    """The fields of a `ContextColumn`."""

    column: int
    context: str
    excerpt: str | None


class TermContextModel(Algorithm):
    """A `counts` or `ppmi` version. Each column is a context: a word, or a sentence, line or document."""

    def __init__(self, version: Version, words: Vocabulary, settings: Mapping[str, object]) -> None:
        super().__init__(version, words, settings)
        self.table = version.load_sparse("vectors", len(words), version.manifest.content.dim)
        self.context_names, self._excerpts = words, None
        if settings["context"] != "window":
            self.context_names = version.load_strings("ids", self.table.dim)
            offsets = version.load_array("excerpts.offsets", np.int64, self.table.dim + 1)
            text = version.load_array("excerpts.text", np.uint8)
            self._excerpts = Vocabulary(text.data, offsets.data, self.context_names.order)

    def check_files(self) -> None:
        has_names = len(self.context_names) == self.table.dim and self.context_names.is_valid()
        has_sorted_offsets = not self._excerpts or np.diff(self._excerpts.offsets, prepend=0).min() >= 0
        if not (has_names and has_sorted_offsets and "sparse" in self.version.manifest.content.requires):
            raise self.version.make_damaged_error("the names or excerpts of its contexts are invalid")
        if self.table.values.min(initial=1) <= 0:
            raise self.version.make_damaged_error("its matrix stores a value that is not positive")

    def describe_column(self, column: int) -> ColumnFields:
        """Return the context of `column`, with its excerpt if the version stores one."""
        excerpt = self._excerpts[column] if self._excerpts else None
        return {"column": column, "context": self.context_names[column], "excerpt": excerpt or None}
