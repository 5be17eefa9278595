"""The `vector`, `vocabulary` and `synonyms` commands."""

from pathlib import Path
from typing import Any

import click

import firth
from firth import Model
from firth.core.requests import Weighting
from firth.text import solr
from firth.utils.outputs import OutputFiles
from firth_app.cli.batch_input import batch_option, check_arguments, run_batch
from firth_app.cli.options import (
    FILE,
    OUTPUT_FILE,
    encoding_option,
    force_option,
    model_command,
    page_options,
    read_lines,
    store_command,
    weighting_option,
)
from firth_app.cli.output import format_vector, print_page, print_response, print_text_options, redirect_report
from firth_store.store import Store


@model_command("vector")
@click.argument("word", nargs=-1, metavar="WORD")
@click.option("--text", is_flag=True, help="Treat WORD as a text instead of a single word.")
@weighting_option
@batch_option
def print_vector(model: Model, word: tuple[str, ...], text: bool, weighting: Weighting, batch: Path | None) -> None:
    """Print the vector of a word or a text."""
    check_arguments(batch, word, "WORD")
    if batch:
        execute = (lambda texts: model.text_vector_batch(texts, weighting)) if text else model.vector_batch
        return run_batch(batch, 1, execute, lambda response: [format_vector(response.vector)])
    response = model.text_vector(word[0], weighting) if text else model.vector(word[0])
    return print_response(response, lambda: format_vector(response.vector))


@model_command("vocabulary")
@click.option("--prefix", default="", help="List only the words with this prefix.")
@page_options("words", limit=100)
def list_vocabulary(model: Model, prefix: str, offset: int, limit: int) -> None:
    """List words with their counts, most frequent first."""
    page = model.vocabulary(prefix, offset=offset, limit=limit)
    summary = f"{page.model}, {len(page.results):,} of {page.total:,} words"
    summary += ", counts estimated from rank" if page.counts_estimated else ""
    print_page(page, ((entry.count, entry.word) for entry in page.results), "><", summary, page.next_offset)


@store_command("synonyms")
@click.argument("ref")
@click.argument("file", required=False, type=OUTPUT_FILE)
@click.option("--words", type=FILE, help="Words to expand, one per line.  [default: the most frequent]")
@click.option("--most-frequent", default=10_000, show_default=True, help="Number of frequent words to search.")
@click.option("-k", "--k", default=5, show_default=True, help="Maximum number of synonyms per word.")
@click.option("--min-score", default=0.7, show_default=True, help="Minimum cosine similarity of a synonym.")
@encoding_option
@force_option
def write_synonyms(ref: str, file: Path | None, words: Path | None, force: bool, store: Store, **options: Any) -> None:
    """Write a synonyms file for Solr, Elasticsearch or OpenSearch, to FILE or standard output.

    Antonyms are also near neighbours, so review the file before you use it.
    """
    model = firth.open(ref, store.root)
    output = OutputFiles(file, store, force=force, has_valid_checksum=solr.has_valid_checksum) if file else None
    word_list = read_lines(words) if words else None
    print_text_options(model)
    response = model.synonyms(word_list, **options)
    if output:
        output.write_bytes(response.solr().encode())
    summary = f"Wrote {len(response.synonyms):,} rules to {click.format_filename(file or '')}"
    with redirect_report(file):
        print_response(response, lambda: summary if file else response.solr().rstrip("\n"))
