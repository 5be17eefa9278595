"""Solr's synonyms file format, which Elasticsearch and OpenSearch also read."""

import re
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from unicodedata import ucd_3_2_0

import regex

_SPECIAL_CHARACTER = re.compile(r"[\\,=#]")
_MAX_TOKEN_LENGTH = 255  # StandardTokenizer's default, in UTF-16 code units
_MAX_HEADER_BYTES = 100
# The character classes from which StandardTokenizer builds tokens (UAX #29). They exclude ½, ² and ①.
_TOKEN_CHARACTER = regex.compile(
    r"[\p{WB=ALetter}\p{WB=Hebrew_Letter}\p{WB=Numeric}\p{WB=Katakana}\p{Han}\p{Hiragana}\p{Line_Break=SA}]"
)
# Lucene 8 has the tables of Unicode 9 and drops later characters. Python can only identify those of Unicode 3.2, so
# these ranges add the scripts in current use from Unicode 4 to 9. Each code point was checked against Lucene 8.
_ADDED_BY_UNICODE_9 = re.compile(
    r"[\u00f8-\u02c1\u048a-\u052f\u074d-\u07a5\u07c0-\u07ea\u08a0-\u08b4\u0971-\u0980\u1050-\u10c5\u1900-\u191e"
    r"\u1946-\u196d\u1980-\u19ab\u1a00-\u1a16\u1a20-\u1a5e\u1b05-\u1b33\u1b83-\u1ba0\u1bae-\u1be5\u1c00-\u1c23"
    r"\u1c4d-\u1c7d\u1d00-\u1dbf\u1e00-\u1f15\u2c60-\u2ce4\u2d00-\u2d25\u2d30-\u2d67\u4e00-\u9fd5\ua4d0-\ua4fd"
    r"\ua500-\ua60c\ua6a0-\ua6ef\ua722-\ua788\ua80c-\ua822\ua882-\ua8b3\ua900-\ua925\ua984-\ua9b2\uaa00-\uaa28"
    r"\uaa60-\uaac2\uab70-\uabe2\U000104b0-\U000104d3\U000104d8-\U000104fb\U00011103-\U00011126\U00011400-\U00011434"
    r"\U00016f00-\U00016f44\U0001e900-\U0001e943\U0002a700-\U0002b734\U0002b740-\U0002b81d\U0002b820-\U0002cea1]"
)


def is_valid_term(word: str) -> bool:
    """Return whether Lucene's StandardAnalyzer turns `word` into one or more consecutive tokens.

    Lucene rejects the whole file if one term yields no token or has a position gap. An overlong token is split or
    skipped, depending on the Lucene version, and skipping it leaves a gap.
    """
    if not word.isprintable() or not any(map(_starts_token, word)):
        return False
    return all(len(part.encode("utf-16-le")) // 2 <= _MAX_TOKEN_LENGTH for part in word.replace("_", " ").split())


def _starts_token(character: str) -> bool:
    if character.isascii() or not character.isalnum():
        return character.isalnum()
    is_in_lucene_tables = ucd_3_2_0.category(character) != "Cn" or _ADDED_BY_UNICODE_9.match(character)
    return bool(is_in_lucene_tables and _TOKEN_CHARACTER.match(character))


def format_synonyms(model: str, synonyms: Mapping[str, Sequence[str]]) -> str:
    """Return the text of a synonyms file, with a checksum of the content in its first line.

    Each rule is one-way, because similarity is not transitive. It repeats its word, so the word still matches itself.

    Args:
        model: The version's REF, for the header comment.
        synonyms: The neighbours of each word.
    """
    rules = (
        f"{_escape_term(word)} => {', '.join(map(_escape_term, (word, *neighbours)))}\n"
        for word, neighbours in synonyms.items()
    )
    body = f"# Near neighbours in {model}. Opposites are neighbours too, so read these first.\n" + "".join(rules)
    return f"{_format_checksum_line(body.encode())}\n{body}"


def has_valid_checksum(path: Path) -> bool:
    """Return whether the file matches the checksum in its first line, as it does until someone edits it."""
    with path.open("rb") as file:
        header = file.readline(_MAX_HEADER_BYTES)
        return header.startswith(b"#") and header == f"{_format_checksum_line(file.read())}\n".encode()


def _format_checksum_line(body: bytes) -> str:
    return f"# Written by Firth, checksum {zlib.crc32(body):08x}"


def _escape_term(word: str) -> str:
    """Write a phrase's underscores as spaces, and escape Solr's special characters."""
    return _SPECIAL_CHARACTER.sub(r"\\\g<0>", " ".join(word.replace("_", " ").split()))
