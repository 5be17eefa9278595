"""The options and limits for reading corpus files. The client imports this module, so it must stay light."""

from typing import Literal

CorpusFormat = Literal["text", "json", "jsonl", "csv", "parquet", "conllu", "wikiextractor"]
Quoting = Literal["csv", "none"]

MAX_ID_LENGTH = 2_000  # characters
