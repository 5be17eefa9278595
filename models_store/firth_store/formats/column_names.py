"""The roles of columns in vector files and word lists, inferred from their names."""

import re
from typing import Literal

ColumnRole = Literal["word", "count", "id", "rank", "statistic"]

_WORD_NAME = re.compile(r"words?|tokens?|terms?|keys?|labels?|vocab(ulary)?", re.IGNORECASE)
_INDEX_NAME = re.compile(r"#|no\.?|nr\.?|unnamed: ?\d+", re.IGNORECASE)
_NAME_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# In order of precedence: `frequency_rank` is a rank, and `log_count` is not a count.
_NAME_PARTS: dict[ColumnRole, set[str]] = {
    "rank": {"rank", "ranking"},
    "id": {"id", "idx", "index", "row", "rowid", "wordid"},
    "statistic": {"log", "doc", "document", "df", "idf", "zipf", "norm", "prob", "probability"},
    "count": {"count", "counts", "cnt", "freq", "frequency", "n", "tf", "occurrences", "wordcount"},
}


def get_column_role(name: str) -> ColumnRole | None:
    """Return the role of a column such as `Word`, `token_id` or `wordCount`, or None if the name is unknown."""
    if _WORD_NAME.fullmatch(name):
        return "word"
    if _INDEX_NAME.fullmatch(name):
        return "id"
    parts = {part.lower() for part in _NAME_PART.findall(name)}
    return next((role for role, known in _NAME_PARTS.items() if parts & known), None)


def has_word_column(names: list[str]) -> bool:
    """Whether one of `names` denotes the word column, such as `word`, `token` or `key`."""
    return any(map(_WORD_NAME.fullmatch, names))


def align_names(names: list[str] | None, column_count: int) -> list[str]:
    """Return a name for each column; "" where the header has none."""
    if names and len(names) == column_count - 1 and not has_word_column(names):
        return ["", *names]  # R omits the name of the column of row names.
    return [*(names or []), *[""] * column_count][:column_count]
