"""The `plot` command."""

from pathlib import Path
from typing import Any

import click

import firth
from firth.queries.comparison.schemas import WordPathResponse
from firth.queries.projection.schemas import MapResponse, ProjectionMethod
from firth.reports.plots import check_plot_target
from firth_app.cli.options import (
    FILE,
    OUTPUT_FILE,
    choice_option,
    drop_unset,
    encoding_option,
    force_option,
    read_lines,
    store_command,
)
from firth_app.cli.output import print_notes, print_response
from firth_store.store import Store


@store_command("plot")
@click.argument("ref")
@click.argument("file", type=OUTPUT_FILE)
@click.argument("inline_words", nargs=-1, metavar="[WORD]...")
@click.option("--words", type=FILE, help="Map the words in this file, one per line.")
@click.option("--most-frequent", type=int, help="Map this many words.  [default: 500, without any WORD]")
@click.option("--through", multiple=True, metavar="REF", help="Extend the path of WORD to this version. Repeatable.")
@click.option("-k", "--k", type=int, help="Neighbours per word.  [default: 50 for one, 0 for several, 8 on a path]")
@choice_option("--method", ProjectionMethod, "Projection method.  [default: pca]")
@click.option("--clusters", type=int, help="Number of clusters, each with its own colour.  [default: up to 8]")
@click.option("--perplexity", type=float, help="tsne: effective number of neighbours per word.  [default: 30]")
@click.option("--seed", type=int, help="Random seed.  [default: 0]")
@encoding_option
@force_option
def plot_map(ref: str, file: Path, inline_words: tuple[str, ...], force: bool, store: Store, **options: Any) -> None:
    """Draw a map of words to FILE (.svg or .png).

    The map shows the neighbourhood of one WORD, several given words, or the most frequent words.
    """
    check_plot_target(file, store, force)
    model, options = firth.open(ref, store.root), drop_unset(options)
    response: MapResponse | WordPathResponse
    if through := options.pop("through", None):
        if len(inline_words) != 1 or options.keys() - {"k"}:
            raise click.UsageError("--through takes one WORD, and no other map option than -k.")
        response = model.path(through, inline_words[0], **options)
    elif (word_file := options.pop("words", None)) or len(inline_words) > 1:
        response = model.map(words=[*inline_words, *read_lines(word_file)], **options)
    else:
        response = model.map(inline_words[0] if inline_words else None, **options)
    print_notes(firth.plot(response, file, force=force, store=store.root))
    print_response(response, f"Wrote {click.format_filename(file)}")
