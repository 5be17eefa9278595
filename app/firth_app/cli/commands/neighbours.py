"""The `neighbours` and `analogy` commands."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from firth import Model
from firth.queries.vectors.schemas import NeighboursResponse, SearchRequest
from firth_app.cli.batch_input import batch_option, check_arguments, run_batch
from firth_app.cli.options import FILE, POSITIVE, k_option, model_command, read_lines, split_vector, weighting_option
from firth_app.cli.output import escape_controls, format_table, print_response


def _add_filter_options(command: Callable[..., None]) -> Callable[..., None]:
    descriptions = {name: field.description for name, field in SearchRequest.model_fields.items()}
    for option in (
        click.option("--exact", is_flag=True, help=descriptions["exact"]),
        click.option("--language", default="en", show_default=True, help=descriptions["language"]),
        click.option("--exclude-variants", is_flag=True, help=descriptions["exclude_variants"]),
        click.option("--exclude-file", type=FILE, help="Exclude the words in this file, one per line."),
        click.option("--exclude", multiple=True, metavar="WORD", help="Exclude this word. Repeatable."),
        click.option("--allow-file", type=FILE, help="Search only the words in this file, one per line."),
        click.option("--allow", multiple=True, metavar="WORD", help="Search only these words. Repeatable."),
        click.option("--min-score", type=float, help=descriptions["min_score"]),
        click.option("--most-frequent", type=POSITIVE, metavar="N", help=descriptions["most_frequent"]),
        k_option(),
    ):
        command = option(command)
    return command


def _merge_word_files(allow_file: Path | None, exclude_file: Path | None, **options: Any) -> dict[str, Any]:
    """Return `options` with the words of the two files appended to `allow` and `exclude`."""
    allow = [*options["allow"], *read_lines(allow_file)] if options["allow"] or allow_file else None
    return options | {"allow": allow, "exclude": [*options["exclude"], *read_lines(exclude_file)]}


def _format_hits(response: NeighboursResponse) -> str:
    return format_table([(f"{hit.score:.3f}", hit.word) for hit in response.results], "><")


def _format_batch_hits(response: NeighboursResponse) -> list[str]:
    return [f"{escape_controls(hit.word)}\t{hit.score:.4f}" for hit in response.results]


@model_command("neighbours")
@click.argument("words", nargs=-1)
@click.option("--positive", multiple=True, metavar="WORD", help="Add a word, like WORDS. Repeatable.")
@click.option("--negative", multiple=True, metavar="WORD", help="Subtract a word. Repeatable.")
@click.option(
    "--weighted", multiple=True, type=(str, float), metavar="WORD WEIGHT", help="Add with a weight. Repeatable."
)
@click.option("--vector", metavar="NUMBERS", help="Query with a vector, separated by commas or spaces.")
@click.option("--text", help="Query with a text.")
@batch_option
@click.option("--metric", type=click.Choice(["cosine", "dot"]), default="cosine", show_default=True)
@weighting_option
@_add_filter_options
def list_neighbours(model: Model, words: tuple[str, ...], batch: Path | None, **options: Any) -> None:
    """List the words nearest to a word, a sum of words, a vector or a text."""
    options = _merge_word_files(**options)
    query = {name: options.pop(name) for name in ("positive", "negative", "vector", "text")}
    query["positive"] = [*words, *query["positive"], *options.pop("weighted")]
    if query["vector"] is not None:
        query["vector"] = split_vector(query["vector"])
    if batch:
        if any(query.values()):
            raise click.UsageError("Give either a query or --batch.")
        return run_batch(batch, 1, lambda queries: model.neighbours_batch(queries, **options), _format_batch_hits)
    response = model.neighbours(**query, **options)
    return print_response(response, lambda: _format_hits(response))


@model_command("analogy")
@click.argument("words", nargs=-1, metavar="A B C")
@batch_option
@click.option("--method", type=click.Choice(["3cosadd", "3cosmul"], False), default="3cosadd", show_default=True)
@_add_filter_options
def solve_analogy(model: Model, words: tuple[str, ...], batch: Path | None, **options: Any) -> None:
    """Solve the analogy "A is to B as C is to ?"."""
    check_arguments(batch, words, "A B C")
    options = _merge_word_files(**options)
    if batch:
        return run_batch(batch, 3, lambda queries: model.analogy_batch(queries, **options), _format_batch_hits)
    response = model.analogy(words[0], words[1], words[2], **options)
    unrestricted = f"unrestricted:  {escape_controls(response.unrestricted.word)}  ({response.unrestricted.score:.3f})"
    return print_response(response, lambda: f"{_format_hits(response)}\n{unrestricted}")
