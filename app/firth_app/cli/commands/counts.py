"""The `explain`, `columns` and `cluster` commands, for count-based models."""

import click

from firth import Model
from firth.queries.counts.schemas import ContextColumn
from firth_app.cli.options import POSITIVE, k_option, model_command, page_options
from firth_app.cli.output import format_table, print_page, print_response, print_table


def _format_context(context: ContextColumn) -> str:
    return f"{context.context}  {context.excerpt}" if context.excerpt else context.context


def _format_weight(value: float) -> str:
    return f"{value:,.0f}" if value.is_integer() else f"{value:,.2f}"


@model_command("explain")
@click.argument("a")
@click.argument("b")
@k_option()
def explain_similarity(model: Model, a: str, b: str, k: int) -> None:
    """List the contexts that make two words similar in a counts or ppmi model."""
    response = model.explain(a, b, k)
    rows = [
        (f"{entry.share:.1%}", _format_weight(entry.a), _format_weight(entry.b), _format_context(entry))
        for entry in response.results
    ]
    summary = f"cosine {response.score:.4f}, from {response.total:,} shared context{'' if response.total == 1 else 's'}"
    table = format_table([("share", response.a, response.b, "context"), *rows], ">>><")
    print_response(response, f"{summary}\n{table}" if rows else summary)


@model_command("columns")
@click.argument("word", required=False)
@page_options("columns", limit=20)
def list_columns(model: Model, word: str | None, offset: int, limit: int) -> None:
    """List the columns of a counts or ppmi model, or the highest-weighted contexts of WORD."""
    page = model.columns(word, offset=offset, limit=limit)
    rows = (
        (entry.column if entry.value is None else _format_weight(entry.value), _format_context(entry))
        for entry in page.results
    )
    print_page(page, rows, "><", f"{len(page.results):,} of {page.total:,} columns", page.next_offset)


@model_command("cluster")
@click.argument("word")
@k_option()
@click.option("--bits", type=POSITIVE, help="Use the larger cluster that shares a prefix of this many bits.")
def print_cluster(model: Model, word: str, k: int, bits: int | None) -> None:
    """Print a word's bit string in a brown model, and the most frequent words of its cluster."""
    response = model.cluster(word, k, bits=bits)
    rows = [(member.bits, f"{member.count:,}", member.word) for member in response.results]
    print_table(response, [(response.bits, "", response.word), *rows], "<><")
