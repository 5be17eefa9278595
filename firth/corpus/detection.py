"""Detects a corpus file's format from its suffix, or otherwise from its first characters."""

import json
import re
from pathlib import Path

from firth.corpus.options import CorpusFormat
from firth.corpus.wikiextractor import DOCUMENT_HEADER
from firth.utils.files import get_uncompressed_name, get_uncompressed_suffix
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.detection import is_table

_FORMATS_BY_SUFFIX: dict[str, CorpusFormat] = {
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".csv": "csv",
    ".tsv": "csv",
    ".parquet": "parquet",
    ".conllu": "conllu",
}
PARQUET_SIGNATURE = b"PAR1\x15"  # the magic number, and the first byte of a page header
_SAMPLE_CHARACTERS = 1 << 16
_SAMPLE_LINES = 50
_DECODER = json.JSONDecoder(strict=False)
# Single quotes are Python's `repr`. Treating it as JSON gives an error instead of a vocabulary of keys and escapes.
_JSON_RECORD = re.compile(r"""(?:\[\s*)*\{\s*(?:"[^"\n]*"\s*:|'[^'\n]*'\s*:)|\[+'[^\n]*'\]+,?[ \t]*(?:\n|$)""")
_JSON_LINE = re.compile(r"""[\[{ ]*+"[^"\n]*":\s*["\[{\dtfn-].*[,\[\]{}"\del]$|\[+".*"\]+,?$|[\[\]{},]+$""")
_MAX_LINES_AROUND_JSON = 3
_JSON_ARRAY_START = re.compile(r'(?:\[\s*)++(?:"|-?\d|null|\])')
_JSON_STRING_LINE = re.compile(r'"(?:[^"\\]++|\\["\\/bfnrtu])*+",?')
_WIKIEXTRACTOR_FILE_NAME = re.compile(r"wiki_\d+")  # If empty, such a file has no documents.
_CONLLU_WORD = re.compile(r"\d+(?:[-.]\d+)?(?:\t[^\t]+){9}\t*")
_MARKUP_DECLARATION = re.compile(r"<(?:\?xml|!doctype|html)\b", re.IGNORECASE)
# Placeholders such as <unk> and nicknames such as <alice> have neither attributes nor end tags; </s> ends a sentence.
_MARKUP_TAG = re.compile(r"</(?![sS]>|eos>)[A-Za-z][\w:.-]*>|<[A-Za-z][\w:.-]*\s+[\w:.-]+=[^<>]*>")
_MIN_MARKUP_FRACTION = 0.1
_SCRIPT_ASSIGNMENT = re.compile(r"""(?:(?:export|var|let|const) )*[\w.$]+ ?= ?(?:\[\s*)*[\[{]\s*(?:["']|\w+:)""")
_SPACE_DELIMITED_TABLE = re.compile(r'"[\w.]+"(?: "[\w.]+")*\n(?:"[^"\n]*"|\d+) ["\d]')  # R's write.table


def get_format_by_suffix(path: Path) -> CorpusFormat | None:
    """Return the format that the suffix of `path` implies, ignoring a compression suffix, or None."""
    return _FORMATS_BY_SUFFIX.get(get_uncompressed_suffix(path))


def detect_format(path: Path, start: str, text_field: str) -> CorpusFormat:
    """Return the format of a file that begins with `start`.

    Args:
        path: The file, whose name identifies an empty wikiextractor file.
        start: The first decoded characters of the file.
        text_field: The column name that identifies a table's header.

    Raises:
        FormatError: The file is XML, HTML, a script or a space-delimited table.
    """
    sample = start.lstrip()[:_SAMPLE_CHARACTERS]
    is_complete = len(sample) < _SAMPLE_CHARACTERS
    lines = sample.split("\n", _SAMPLE_LINES)
    if len(lines) > _SAMPLE_LINES or (len(lines) > 1 and not is_complete):
        lines.pop()  # the remainder, or an incomplete line
    content = [stripped for line in lines if (stripped := line.strip())]
    if DOCUMENT_HEADER.match(sample) or (not start and _WIKIEXTRACTOR_FILE_NAME.fullmatch(get_uncompressed_name(path))):
        return "wikiextractor"
    if assignment := _SCRIPT_ASSIGNMENT.match(sample):
        raise FormatError(
            f"it is a script that assigns data ({assignment[0][:40]!r}), and its syntax would become words. Save the "
            'data as JSON, or use `format="text"` to read it unchanged.'
        )
    if _SPACE_DELIMITED_TABLE.match(sample):
        raise FormatError(
            f"it is a table with spaces between quoted cells (header {content[0][:80]!r}). Save it as CSV, in R with "
            'write.csv; or use `format="text"` to read every cell as text.'
        )
    if _is_json(sample, content):
        return "json"
    if _is_conllu(sample):
        return "conllu"
    if is_table(sample, text_field):
        return "csv"
    if tag := _find_markup(sample):
        raise FormatError(
            f"it is XML or HTML (found {tag[:40]!r}), and its tags would become words. Extract its text first, for a "
            'Wikipedia dump with wikiextractor; or use `format="text"` to read the tags as words.'
        )
    return "text"


def _is_json(sample: str, lines: list[str]) -> bool:
    if _JSON_RECORD.match(sample) or _is_json_array(sample):
        return True
    if "\\" in sample and all(map(_JSON_STRING_LINE.fullmatch, lines)):  # the output of jq without -r
        return True
    prose = [line for line in lines if not _JSON_LINE.match(line)]  # JSON may follow a title, a comment or a fence.
    return len(prose) <= _MAX_LINES_AROUND_JSON and 2 * sum(map(len, prose)) < sum(map(len, lines))


def _is_json_array(sample: str) -> bool:
    """Whether `sample` starts with an array, and continues as JSON. `[1] Smith` and `[2024-01-01]` do not."""
    for _ in range(3):
        if not _JSON_ARRAY_START.match(sample):
            return False
        try:
            sample = sample[_DECODER.raw_decode(sample)[1] :].lstrip()
        except json.JSONDecodeError as error:  # The sample may end inside any value, even an escape or a `null`.
            return error.msg.startswith("Unterminated string") or len(sample) - error.pos < len(r"\u0000")
        except (ValueError, RecursionError):
            return True
        if not sample.strip("[ \n"):
            break
    return True


def _is_conllu(sample: str) -> bool:
    lines = (line[0] for line in re.finditer(r"[^\n]+", sample))
    first = next((line for line in lines if line.strip() and not line.startswith("#")), "")
    return first.startswith(("1\t", "1-")) and _CONLLU_WORD.fullmatch(first) is not None


def _find_markup(sample: str) -> str | None:
    """Return a tag if `sample` is markup. Prose with an occasional tag is not."""
    if declaration := _MARKUP_DECLARATION.match(sample):
        return declaration[0]
    tags: list[str] = _MARKUP_TAG.findall(sample) if "<" in sample else []
    if sample.startswith("<") and (len(tags) > 1 or _MARKUP_TAG.match(sample) or sample.rstrip().endswith(tuple(tags))):
        return tags[0]
    return tags[0] if len(tags) > 2 and sum(map(len, tags)) > _MIN_MARKUP_FRACTION * len(sample) else None
