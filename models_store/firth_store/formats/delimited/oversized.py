"""Parsing a record of any size in bounded memory. `csv.reader` buffers a whole cell at 4 bytes a character."""

import csv
from collections.abc import Callable, Iterable, Iterator

from firth_store.formats import chunked
from firth_store.formats.chunked import TextBuffer, iterate_chunks
from firth_store.formats.common import FormatError

_MAX_CELLS = 1 << 20
_CELL_PREFIX = "x"  # stands for the part of an unquoted cell that an earlier fragment contained


def parse_oversized(
    line_number: int,
    lines: Iterable[str],
    create_reader: Callable[[Iterable[str]], Iterator[list[str]]],
    delimiter: str,
    max_characters: int,
) -> list[str]:
    """Return the cells of the first record in `lines`, long ones as `ChunkedText`. No further line is consumed.

    Each fragment of the record is parsed as a row of its own: a quoted cell that is open at the end of a fragment is
    closed there, and reopened at the start of the next.

    Raises:
        csv.Error: the quoting is invalid.
        FormatError: the record has over `max_characters`, or too many cells.
    """
    fragments, cells, cell, size = _split_fragments(lines, delimiter), list[str](), TextBuffer(), 0
    prefix, is_quote_open, is_line_end = "", False, False

    def feed_reader() -> Iterator[str]:
        nonlocal size, is_quote_open, is_line_end
        start_size, text = size, prefix
        while size - start_size < chunked.CHUNK_CHARACTERS and (fragment := next(fragments, None)):
            size, is_line_end = size + len(fragment[0]), fragment[1]
            yield text + fragment[0]
            text = ""
        if size > start_size:  # The reader asks for more input only inside a quoted cell.
            is_quote_open = True
            yield '"'

    while True:
        is_quote_open = False
        parts = next(create_reader(feed_reader()), None)
        if parts is None:
            raise csv.Error("unexpected end of data")
        if size > max_characters or len(cells) > _MAX_CELLS:
            raise FormatError(
                f"line {line_number:,}: the record has over {max_characters:,} characters or {_MAX_CELLS:,} cells. "
                "Split that record, or close its quotation mark."
            )
        first, *others = parts or [""]
        cell.append(first[len(_CELL_PREFIX) :] if prefix == _CELL_PREFIX else first)
        if others:
            cells += [cell.build_text(), *others[:-1]]
            cell = TextBuffer()
            cell.append(others[-1])
        if is_line_end and not is_quote_open:
            return [*cells, cell.build_text()]
        prefix = '"' if is_quote_open else _CELL_PREFIX


def _split_fragments(lines: Iterable[str], delimiter: str) -> Iterator[tuple[str, bool]]:
    """Yield fragments, each with whether it ends a line. The others end inside a cell, and not after a quote."""
    for line in lines:
        pending = ""
        for chunk in iterate_chunks(line):
            end = len(pending.rstrip(f'" \r\n{delimiter}'))
            if not end and len(pending) > 4 * chunked.CHUNK_CHARACTERS:
                raise csv.Error("the record has only quotes and delimiters")
            if end:
                yield pending[:end], False
            pending = pending[end:] + chunk
        yield pending or "\n", True
