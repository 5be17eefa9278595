"""The `similarity`, `distance`, `matrix`, `rank` and `odd-one-out` commands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from firth import Model
from firth.core.requests import Weighting
from firth_app.cli.batch_input import batch_option, check_arguments, run_batch
from firth_app.cli.options import FILE, encoding_option, model_command, read_lines, weighting_option
from firth_app.cli.output import Rows, escape_controls, print_response, print_table

_kind_option = click.option(
    "--text",
    "kind",
    is_flag=True,  # With flag_value="texts" and default="words", click 8.2 would default to "texts".
    callback=lambda _context, _parameter, is_text: "texts" if is_text else "words",
    help="Treat the arguments as texts instead of single words.",
)
_file_option = click.option("--file", type=FILE, help="Read more arguments, one per line (- for standard input).")


@model_command("similarity")
@click.argument("pair", nargs=-1, metavar="A B")
@_kind_option
@weighting_option
@batch_option
def print_similarity(model: Model, pair: Sequence[str], kind: str, weighting: Weighting, batch: Path | None) -> None:
    """Print the cosine similarity of two words or two texts."""
    check_arguments(batch, pair, "A B")
    if batch and kind == "texts":
        raise click.UsageError("--batch takes pairs of words. For many texts, use `firth matrix --text`.")
    if batch:
        return run_batch(batch, 2, model.similarity_batch, lambda response: [f"{response.score:.4f}"])
    response = model.similarity(*pair) if kind == "words" else model.text_similarity(pair[0], pair[1], weighting)
    return print_response(response, f"{response.score:.4f}")


@model_command("distance")
@click.argument("a")
@click.argument("b")
def print_distance(model: Model, a: str, b: str) -> None:
    """Print the word mover's distance between two texts."""
    response = model.distance(a, b)
    print_response(response, f"{response.distance:.4f}")


@model_command("matrix")
@click.argument("rows", nargs=-1)
@_file_option
@encoding_option
@click.option("--column", "columns", multiple=True, help="Compare the rows with this, not each other. Repeatable.")
@_kind_option
@weighting_option
def print_matrix(model: Model, rows: Sequence[str], file: Path | None, columns: Sequence[str], **options: Any) -> None:
    """Print the pairwise cosine similarities of words or texts."""
    response = model.matrix([*rows, *read_lines(file)], columns or None, **options)

    def format_rows() -> Rows:
        yield "", *(column[:20] for column in response.columns)
        for row, scores in zip(response.rows, response.scores, strict=True):
            yield row[:40], *map("{:.3f}".format, scores)

    print_table(response, format_rows(), "<" + ">" * len(response.columns))


@model_command("rank")
@click.argument("query")
@click.argument("candidates", nargs=-1)
@_file_option
@encoding_option
@_kind_option
@weighting_option
def rank_texts(model: Model, query: str, candidates: tuple[str, ...], file: Path | None, **options: Any) -> None:
    """Sort words or texts by their similarity to a query."""
    candidates += tuple(read_lines(file))
    response = model.rank(query, candidates, **options)
    rows = [(f"{result.score:.3f}", result.candidate) for result in response.results]
    print_table(response, rows + [("-", candidates[index]) for index in response.unranked], "><")


@model_command("odd-one-out")
@click.argument("words", nargs=-1, required=True)
def find_outlier(model: Model, words: tuple[str, ...]) -> None:
    """Print the word that is least similar to the others."""
    response = model.odd_one_out(words)
    print_response(response, escape_controls(response.word))
