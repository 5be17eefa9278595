"""The records, queries and filters of the collection benchmark. Every system gets the same ones."""

import json
import lzma
from pathlib import Path

import numpy as np

# Each is a keyword field with this many equally frequent values, so one value passes 10%, 1% or 0.1% of the records.
VALUE_COUNTS = {"department": 10, "brand": 100, "seller": 1_000}
MAX_PRICE = 1_000
_MIN_PARAGRAPH_LENGTH = 80  # characters; most shorter lines are headings
FILTER_NAMES = ("100%", "10%", "1%", "0.1%", "10%, new range", "1%, new range")


def read_lines(path: Path) -> list[str]:
    """Return the non-blank lines of a plain or xz-compressed file."""
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as file:
        return [stripped for line in file if (stripped := line.strip())]


def make_records(corpus: Path) -> list[dict]:
    """Return one record for each paragraph, with seeded random fields. A record's id is its index."""
    texts = [line for line in read_lines(corpus) if len(line) >= _MIN_PARAGRAPH_LENGTH]
    generator = np.random.default_rng(0)
    columns = {
        name: [f"{name}-{value}" for value in generator.integers(count, size=len(texts))]
        for name, count in VALUE_COUNTS.items()
    }
    columns["price"] = generator.uniform(0, MAX_PRICE, len(texts)).round(4).tolist()
    return [
        {"id": row, "text": text, **{name: values[row] for name, values in columns.items()}}
        for row, text in enumerate(texts)
    ]


def make_queries(articles: Path, count: int) -> list[str]:
    """Return texts from articles outside the corpus: paragraphs, alternating with spans of 2 to 8 words."""
    paragraphs = [line for article in read_lines(articles) for line in json.loads(article)["text"].splitlines()]
    paragraphs, generator = [line for line in paragraphs if len(line.split()) >= 20], np.random.default_rng(1)
    queries = [paragraphs[index] for index in generator.choice(len(paragraphs), count, replace=len(paragraphs) < count)]
    for index in range(0, count, 2):
        words, length = queries[index].split(), generator.integers(2, 9)
        start = generator.integers(len(words) - length)
        queries[index] = " ".join(words[start : start + length])
    return queries


def make_filters(name: str, count: int) -> list[dict | None]:
    """Return `count` filters of one of `FILTER_NAMES`. No "new range" filter repeats."""
    fraction, generator = float(name.partition("%")[0]) / 100, np.random.default_rng(2)
    if fraction == 1:
        return [None] * count
    if name.endswith("range"):
        starts = generator.uniform(0, MAX_PRICE * (1 - fraction), count).tolist()
        return [{"price": {"$gte": start, "$lt": start + MAX_PRICE * fraction}} for start in starts]
    [field] = [field for field, value_count in VALUE_COUNTS.items() if value_count == round(1 / fraction)]
    return [{field: f"{field}-{value}"} for value in generator.integers(VALUE_COUNTS[field], size=count)]
