"""Word lists with optional counts: one word per line, JSON, a Hugging Face tokenizer.json, or a .npy string array."""

import json
from io import BufferedReader

import numpy as np

from firth_store.formats import vocabulary_table
from firth_store.formats.common import TRUNCATION_REMEDY, FormatError
from firth_store.formats.decoding import transcode_to_utf8
from firth_store.formats.tensors import NPY_MAGIC, read_npy_header
from firth_store.formats.tokenizer_json import PIECES_REMEDY, SUBWORD_MODELS, list_tokens
from firth_store.formats.vocabulary_table import VocabularyTable

_MAX_BYTES = 1 << 30


def read_word_list(stream: BufferedReader, name: str, row_count: int | None, encoding: str) -> VocabularyTable:
    """Read the word list that accompanies a matrix of vectors.

    Args:
        stream: The file's decompressed content.
        name: The file name, whose suffix selects JSON, or the verbatim layout that `firth export` writes.
        row_count: The number of vectors, if known. A blank line may then be a word.
        encoding: The text encoding. The words are returned as UTF-8, and invalid bytes pass through unchanged.

    Raises:
        FormatError: The file is malformed, ambiguous or larger than 1 GiB.
    """
    if stream.peek(6).startswith(NPY_MAGIC):
        return VocabularyTable(_read_npy_words(stream))
    content = _read_text(stream, encoding)
    if name.lower().endswith(".json"):
        return VocabularyTable(_parse_json_words(content))
    lines = content.splitlines()
    words = [line.strip(b" ") or line for line in lines if (line if row_count else line.strip())]
    if name.endswith((".words.txt", ".metadata.tsv")) and b"\t" not in content and row_count in (None, len(words)):
        return VocabularyTable(words)  # In a file from `firth export`, every line is a word, verbatim.
    return vocabulary_table.read_words(lines, row_count)


def read_counts(stream: BufferedReader, encoding: str) -> dict[bytes, int]:
    """Read word counts from a table, or from the output of word2vec's `-save-vocab` or GloVe's `vocab_count`.

    A repeated word keeps its first count.
    """
    table = vocabulary_table.read_counts(_read_text(stream, encoding).splitlines())
    return dict(zip(reversed(table.words), reversed(table.counts or []), strict=True))


def _read_text(stream: BufferedReader, encoding: str) -> bytes:
    return _read_all(transcode_to_utf8(stream, encoding, errors="surrogateescape"))


def _read_all(stream: BufferedReader) -> bytes:
    # One read of `_MAX_BYTES` would allocate that much for any file.
    content = b"".join(stream.read(_MAX_BYTES >> 8) for _ in range(1 << 8))
    if stream.peek(1):
        raise FormatError(f"the word list exceeds the limit of {_MAX_BYTES:,} bytes.")
    return content


def _parse_json_words(content: bytes) -> list[bytes]:
    try:
        document = json.loads(content)
        if isinstance(document, dict) and isinstance(document.get("model"), dict):
            if (model_type := document["model"].get("type")) in SUBWORD_MODELS:
                raise FormatError(f"this {model_type} tokenizer lists word pieces, expected words. {PIECES_REMEDY}")
            document = list_tokens(document)
        if isinstance(document, dict):
            words_by_row = {row: word for word, row in document.items()}
            document = [words_by_row[row] for row in range(len(document))]
        return [word.encode(errors="surrogatepass") for word in list.copy(document)]  # TypeError unless it is a list
    except FormatError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise FormatError(
            'expected JSON that is a list of words, an object {"word": row} with rows from 0, or a tokenizer.json.'
        ) from error


def _read_npy_words(stream: BufferedReader) -> list[bytes]:
    shape, _, dtype = read_npy_header(stream)
    if len(shape) != 1 or dtype.kind not in "US":
        raise FormatError(f"found an array of {dtype} with shape {shape}, expected a list of words.")
    try:
        words = np.frombuffer(_read_all(stream), dtype, shape[0])
        return [word if isinstance(word, bytes) else word.encode(errors="surrogatepass") for word in words.tolist()]
    except (ValueError, SystemError) as error:
        raise FormatError(f"its words are damaged. {TRUNCATION_REMEDY}") from error
