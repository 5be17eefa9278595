"""The `similar` and `documents` commands, for document models."""

from pathlib import Path

import click

from firth import Model
from firth.utils.text_files import read_text
from firth_app.cli.options import FILE, encoding_option, k_option, model_command, page_options
from firth_app.cli.output import is_json_output, print_page, print_table, shorten_text


@model_command("similar")
@click.argument("text", required=False)
@click.option("--id", help="Use the model's document with this id as the query.")
@click.option("--file", type=FILE, help="Read the text from this file (- for standard input).")
@encoding_option
@k_option()
@click.option("--min-score", type=float, help="Omit results with a lower score.")
def find_similar_documents(
    model: Model, text: str | None, id: str | None, file: Path | None, k: int, min_score: float | None
) -> None:
    """List the documents most similar to a text, in a tfidf, lsa or doc2vec model."""
    if [text, id, file].count(None) != 2:
        raise click.UsageError("Give exactly one of TEXT, --id and --file.")
    response = model.similar_documents(read_text(file) if file else text, k, id=id, min_score=min_score)
    if not response.results and not is_json_output():
        click.echo("No document matches.", err=True)
    print_table(response, ((f"{hit.score:.4f}", hit.id, hit.excerpt) for hit in response.results), "><<")


@model_command("documents")
@page_options("documents", limit=100)
def list_documents(model: Model, offset: int, limit: int) -> None:
    """List the ids and excerpts of a model's documents or a collection's records."""
    page = model.documents(offset=offset, limit=limit)
    summary = f"{page.model}, {len(page.results):,} of {page.total:,} documents"
    rows = (
        (document.id, document.excerpt or shorten_text(" | ".join(map(str, document.fields.values()))))
        for document in page.results
    )
    print_page(page, rows, "<<", summary, page.next_offset)
