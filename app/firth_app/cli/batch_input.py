"""Batch mode: read queries from a file, one per line, and print their results as TSV."""

import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from firth.queries.vectors.schemas import BatchResponse
from firth.text.word_list_files import log_preamble, read_word_column
from firth.utils.files import translate_read_errors
from firth.utils.text_files import read_text
from firth_app.cli.options import FILE, Command, encoding_option, is_table_file
from firth_app.cli.output import escape_controls, format_note, get_lookup_notes, print_response
from firth_store.formats.delimited.cells import escape_cell
from firth_store.formats.delimited.delimiters import DELIMITERS, detect_delimiter
from firth_store.formats.delimited.rows import WHITESPACE, split_line
from firth_store.formats.delimited.tables import build_table, read_rows

_JSON_OBJECT = re.compile(r'[ \t]*\{\s*"')
_COLUMN_NAME = re.compile(r"(word|term|w)[ _-]?[1-3abc]", re.IGNORECASE)

Query = tuple[str, Any]  # the label in the output, and the value that is sent to the model


def batch_option(command: Command) -> Command:
    """Add --batch and --encoding to `command`."""
    help_text = "Read queries from this file (- for standard input). Each line has the arguments, or a JSON object."
    return click.option("--batch", type=FILE, help=help_text)(encoding_option(command))


def run_batch(
    path: Path, arity: int, execute: Callable[[list[Any]], BatchResponse[Any]], format_rows: Callable[[Any], list[str]]
) -> None:
    """Print one TSV row per result, starting with its query. A failed query is reported, and the others still run.

    Args:
        path: The query file, or `-` for standard input.
        arity: The number of arguments per query.
        execute: The model's batch method.
        format_rows: Formats one query's response as rows of tab-separated cells.

    Raises:
        click.ClickException: A line has invalid JSON, or every query failed.
    """
    queries = _read_queries(path, arity)
    batch = execute([value for _, value in queries])

    def format_results() -> str:
        rows = []
        for (label, _), item in zip(queries, batch.items, strict=True):
            if notes := [item.error.detail] if item.error else get_lookup_notes(item.answer):  # type: ignore[arg-type]
                click.echo(f"{escape_controls(label[:60])}: {format_note(', '.join(notes))}", err=True)
            if item.answer:
                query_cell = escape_controls(label.replace("\t", " "))
                rows += [[query_cell, *result.split("\t")] for result in format_rows(item.answer)]
        return "\n".join("\t".join(map(escape_cell, cells)) for cells in rows)

    print_response(batch, format_results)
    if not any(item.answer for item in batch.items):
        raise click.ClickException(f"None of the {len(queries):,} queries in {path} succeeded.")


def _read_queries(path: Path, arity: int) -> list[Query]:
    if arity == 1 and is_table_file(path):
        return [(word, _parse_json(word) if _JSON_OBJECT.match(word) else word) for word in read_word_column(path)]
    lines = read_text(path).split("\n")
    labels = {line_number: label for line_number, line in enumerate(lines, 1) if (label := line.strip(" \t"))}
    values = {number: _parse_json(label) for number, label in labels.items() if _JSON_OBJECT.match(label)}
    if arity == 1:
        values = labels | values
    else:
        with translate_read_errors(path):
            values |= _split_arguments(path, lines, arity)
    return [(labels[line_number], values[line_number]) for line_number in sorted(values)]


def _parse_json(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        raise click.ClickException(f"The line {line[:60]!r} is not valid JSON: {error}.") from error


def _split_arguments(path: Path, lines: list[str], arity: int) -> dict[int, list[str]]:
    """Return the arguments on each line that is not JSON, by line number."""
    delimiters = DELIMITERS + WHITESPACE
    delimiter, rows = read_rows(lines, delimiters=delimiters, min_columns=arity, comment=_JSON_OBJECT)
    table = build_table(delimiter, rows, _is_header, known_headers_only=True)
    log_preamble(path, table.get_preamble())
    arguments = dict(table.rows)
    for line_number, cells in table.rows:
        line = lines[line_number - 1]
        # In a manually edited file, the delimiter may differ between lines.
        is_unsplit = len(cells) != arity and (delimiter in (None, WHITESPACE) or str(delimiter) not in line)
        if is_unsplit and (other := detect_delimiter([(line_number, line)], delimiters, arity)):
            other_cells = [cell.strip(" ") for cell in split_line(line.rstrip(other), other)]
            arguments[line_number] = other_cells if len(other_cells) == arity else cells
    return arguments


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and all(map(_COLUMN_NAME.fullmatch, cells[:2]))


def check_arguments(batch: Path | None, arguments: Sequence[str], names: str) -> None:
    """Raise `click.UsageError` unless there is either a `batch` file or one argument for each word of `names`."""
    if len(arguments) != (0 if batch else len(names.split())):
        raise click.UsageError(f"Found {len(arguments)} arguments after REF. Give either {names} or --batch.")
