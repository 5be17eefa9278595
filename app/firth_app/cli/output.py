"""Printing and formatting of results. Results go to standard output, and notes to standard error."""

import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, redirect_stdout
from pathlib import Path

import click
from pydantic import BaseModel

from firth.core.responses import LenientResponse, LookupResponse
from firth.errors import summarise_words
from firth.model import Model
from firth.utils.outputs import is_standard_output
from firth_app.cli.flags import replace_parameters
from firth_store.manifest import IndexSummary

Rows = Iterable[Sequence[object]]

_UNREPORTED_TEXT_OPTIONS = {"name", "lowercase", "rules", "stop_words", "phrase_words"}


def is_json_output() -> bool:
    """Return whether the running command was given --json."""
    return bool(click.get_current_context().meta["as_json"])


def print_response(response: BaseModel, text: str | Callable[[], str]) -> None:
    """Print `response` as JSON if --json was given, and otherwise print `text`.

    Args:
        response: The result of the command.
        text: Its text form, or a function that is called only if the text form is needed.
    """
    if is_json_output():
        return click.echo(response.model_dump_json(indent=2))
    if isinstance(response, LookupResponse):
        click.echo(", ".join([response.model, *get_lookup_notes(response)]), err=True)
    return click.echo(text if isinstance(text, str) else text())


def print_table(response: BaseModel, rows: Rows, align: str) -> None:
    """Print `response` as JSON if --json was given, and otherwise print `rows` with `format_table`."""
    print_response(response, lambda: format_table(rows, align))


def print_page(page: BaseModel, rows: Rows, align: str, summary: str, next_offset: int | None) -> None:
    """Print one page of a listing like `print_table`. In text mode, `summary` and the next offset go to stderr."""

    def format_page() -> str:
        click.echo(summary if next_offset is None else f"{summary}; --offset {next_offset} for more", err=True)
        return format_table(rows, align)

    print_response(page, format_page)


def print_notes(notes: Iterable[str]) -> None:
    """Print messages from the library on standard error."""
    for note in notes:
        click.echo(format_note(note), err=True)


def print_text_options(model: Model) -> None:
    """Print the text normalisation of `model`, if any: an exported file has its entries but not these rules."""
    if options := model.embeddings.tokenizer.model_dump(exclude=_UNREPORTED_TEXT_OPTIONS):
        rules = (name.replace("_", " ") + ("" if value is True else f" {value}") for name, value in options.items())
        print_notes([f"These words have the model's text options applied ({', '.join(rules)}). Apply them to yours."])


def redirect_report(output_path: Path | None) -> AbstractContextManager[object]:
    """Print to standard error inside the block if `output_path` is standard output."""
    return redirect_stdout(sys.stderr) if output_path and is_standard_output(output_path) else nullcontext()


def get_lookup_notes(response: LookupResponse) -> list[str]:
    """Describe the query words that were respelled, composed from subwords, or unknown."""
    notes = [f"{query!r} as {entry!r}" for query, entry in list(response.spellings.items())[:10]]
    if response.from_subwords:
        notes.append(f"from subwords: {summarise_words(response.from_subwords)}")
    if isinstance(response, LenientResponse) and response.unknown:
        notes.append(f"unknown: {summarise_words(response.unknown)}")
    return notes


def format_note(note: str) -> str:
    """Format a message from the library for the terminal, with flags in place of its parameters."""
    return escape_controls(replace_parameters(note))


def format_optional(value: float | None, format_spec: str = ".1f", missing: str = "-") -> str:
    """Format `value` with `format_spec`, or return `missing` if it is None."""
    return missing if value is None else format(value, format_spec)


def format_list(items: Sequence[str], limit: int) -> str:
    """Join the first `limit` items with commas, and append the number of those omitted."""
    return ", ".join(items[:limit]) + (f" and {len(items) - limit:,} more" if len(items) > limit else "")


def format_vector(vector: Iterable[float]) -> str:
    """Format a vector with the 9 significant digits that round-trip a float32."""
    return " ".join(f"{component:.9g}" for component in vector)


def format_index(index: IndexSummary | None) -> str:
    """Describe a version's search as exact or approximate."""
    return "exact" if index is None or index.exact else f"approximate, recall@10 {index.recall:.3f} ({index.kind})"


def format_table(rows: Rows, align: str) -> str:
    """Format `rows` as columns separated by two spaces. `align` has "<" (left) or ">" (right) for each column."""
    cells = [[escape_controls(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    format_specs = [f"{side}{width}" for side, width in zip(align, widths, strict=False)]
    return "\n".join("  ".join(map(format, row, format_specs)).rstrip() for row in cells)


def shorten_text(text: str, max_length: int = 100) -> str:
    """Return `text` on one line, truncated with an ellipsis if it exceeds `max_length` characters."""
    text = " ".join(text.split())
    return text if len(text) <= max_length else f"{text[: max_length - 1]}…"


def escape_controls(text: str) -> str:
    """Escape control characters, so that words from a user's file cannot send escape sequences to the terminal."""
    return "".join(ascii(char)[1:-1] if char < " " or "\x7f" <= char <= "\x9f" else char for char in text)
