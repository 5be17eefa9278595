"""A reader for wikiextractor (github.com/attardi/wikiextractor), which writes a `<doc>` or JSON object per page."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from firth.corpus.cursor import TextCursor
from firth_store.formats.chunked import TextBuffer, check_record_size, map_chunks
from firth_store.formats.common import FormatError

# The output is not XML: there is no root element, and quotes in `title` are not escaped.
DOCUMENT_HEADER = re.compile(r'<doc (?=id=")(?=[^\n]* title=")([^\n<]{,5000}")>[ \t]*(?=\n)')
_ATTRIBUTE = re.compile(r'(\w+)="(.*?)"(?= \w+="|$)')
_LOOKAHEAD = 6_000  # characters; more than any header
_FOOTER = "</doc>"
# The tags that wikiextractor keeps with its --links and --html options, and two that it often fails to remove.
_TAG = re.compile(r"</?(?:(a|b|i)|h[1-6]|[uod]l|li|d[dt]|br|img|templatestyles)(?: \w+=[^<>\n]*| ?/)?>")


def read_pages(chunks: Iterable[str]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each page's line number, and its attributes and `text`."""
    cursor = TextCursor(chunks, lookahead=_LOOKAHEAD)
    while cursor.skip_whitespace():
        line_number = cursor.get_line_number()
        if not (header := DOCUMENT_HEADER.match(cursor.buffer, cursor.index)):
            raise FormatError(
                f"line {line_number:,}: found {cursor.buffer[cursor.index :][:40]!r}, expected wikiextractor's "
                '<doc id="..." title="...">. Remove the text between documents, or use `format="text"`.'
            )
        cursor.index = header.end() + 1
        yield line_number, dict(_ATTRIBUTE.findall(header[1]), text=_read_body(cursor, line_number))


def _read_body(cursor: TextCursor, line_number: int) -> str:
    body = TextBuffer()
    while True:
        footer_index = cursor.buffer.find(_FOOTER, cursor.index)
        end = footer_index if footer_index >= 0 else max(cursor.index, len(cursor.buffer) - len(_FOOTER))
        if (footer_index < 0 and cursor.is_exhausted) or cursor.buffer.find('<doc id="', cursor.index, end) >= 0:
            raise FormatError(f"line {line_number:,}: the document has no {_FOOTER}. If it is truncated, replace it.")
        body.append(cursor.buffer[cursor.index : end])
        check_record_size(body.character_count, "line", line_number)
        cursor.index = end
        if footer_index >= 0:
            cursor.index += len(_FOOTER)
            return map_chunks(_remove_markup, body.build_text())
        cursor.fill_buffer()


def clean_json_page(record: Any) -> Any:
    """Remove the markup from a record of `wikiextractor --json`. Other records are returned unchanged."""
    if is_json_page(record):
        record["text"] = map_chunks(_remove_markup, record["text"])
    return record


def is_json_page(record: object) -> bool:
    """Return whether `record` has the fields and the URL pattern of `wikiextractor --json`."""
    return (
        isinstance(record, dict)
        and record.keys() >= {"id", "url", "title", "text"}
        and isinstance(record["text"], str)
        and "?curid=" in str(record["url"])
    )


def _remove_markup(text: str) -> str:
    if "&" in text:  # wikiextractor escapes only these three characters.
        text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
    return _TAG.sub(lambda tag: "" if tag[1] else " ", text) if "<" in text else text
