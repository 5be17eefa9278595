"""Helpers that write corpus files in each format, read them, and decode the result."""

import json

import pyarrow
from pyarrow import parquet

from firth.corpus.files import STANDARD_INPUT, find_files
from firth_trainer.config.registry import parse_options
from firth_trainer.corpus.corpus import read_corpus
from firth_trainer.numba_utils.constants import LINE_BREAK

# Token lists whose tokens the default tokenizer would split or merge.
BASKETS = [["AB-1/X", "AB-1/x", "TEA POT 2"], ["TEA POT 2", " padded ", "AB-1/X"], ["two\nlines", "007", "AB-1/x"]]


def format_json_lines(values):
    return "".join(json.dumps({"text": value}) + "\n" for value in values)


def get_corpus_lines(corpus):
    """Decode `corpus.ids` to a list of words for each line."""
    text = " ".join("\n" if word == LINE_BREAK else corpus.words[word] for word in corpus.ids)
    return [line.split() for line in text.split("\n")[:-1]]


def encode_parquet(**columns):
    sink = pyarrow.BufferOutputStream()
    parquet.write_table(pyarrow.table(columns), sink)
    return sink.getvalue().to_pybytes()


def read_content(directory, content, name="corpus.txt", **user_options):
    """Write `content` unless it is None, and read the file with `min_count=1` and `user_options`."""
    path = directory / name
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    options = parse_options({"min_count": 1} | user_options)
    (scratch := directory / f".scratch{len(list(directory.iterdir()))}").mkdir()
    files = [STANDARD_INPUT] if name == "-" else find_files([path], directory / "store")
    return read_corpus(files, options, scratch)


def get_document_ids(corpus):
    return [key.decode() for key in corpus.documents.ids]


def format_page(page_id, title, body):
    """Return one page as wikiextractor writes it."""
    return f'<doc id="{page_id}" url="https://example.org/wiki?curid={page_id}" title="{title}">\n{body}\n\n</doc>\n'
