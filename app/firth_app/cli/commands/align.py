"""The `align` and `translate` commands."""

from collections.abc import Iterator
from typing import Any

import click

import firth
from firth.core.requests import Weighting
from firth.errors import summarise_words
from firth.operations.alignment.schemas import AlignmentResult, TranslationAccuracy
from firth_app.cli.options import FILE, encoding_option, k_option, model_command, store_command, weighting_option
from firth_app.cli.output import format_note, format_vector, print_response, print_table
from firth_store.store import Store


@store_command("align")
@click.argument("ref")
@click.argument("target", metavar="TARGET_REF")
@click.option("--name", help="Name of the new model.  [default: NAME-aligned]")
@click.option("--dictionary", type=FILE, help="One word of REF and its translation per line.  [default: shared words]")
@click.option("--refine/--no-refine", default=True, show_default=True, help="Refit on the induced translations.")
@encoding_option
def align_version(ref: str, target: str, store: Store, **options: Any) -> None:
    """Derive a version of REF in the vector space of TARGET_REF, for `firth translate`."""
    result = firth.align(ref, target, store=store.root, **options)
    print_response(result, "\n".join(map(format_note, _format_alignment(result, bool(options["dictionary"])))))


def _format_alignment(result: AlignmentResult, has_dictionary: bool) -> Iterator[str]:
    pairs = f"{result.pairs:,} pairs of words"
    yield f"Published {result.model}: {result.parent} in the space of {result.target}, by {pairs}"
    if accuracy := result.accuracy:
        expected = "their translation" if has_dictionary else "the same word"
        yield f"Of {accuracy.words:,} held-out words, those that find {expected}: {_format_accuracy(accuracy)}"
    else:
        yield "The pairs are too few to hold any out, so its accuracy is unknown."
    if result.unrefined:
        yield f"Before refinement: {_format_accuracy(result.unrefined)}"
    if result.unknown:
        yield f"Unknown: {summarise_words([' '.join(pair) for pair in result.unknown], 'pair')}"
    yield from result.notes


def _format_accuracy(accuracy: TranslationAccuracy) -> str:
    return f"{accuracy.at_1:.0%} first, {accuracy.at_5:.0%} in the first five"


@model_command("translate")
@click.argument("other", metavar="TO_REF")
@click.argument("word")
@click.option("--text", is_flag=True, help="Treat WORD as a text, in either language or both.")
@click.option("--vector", is_flag=True, help="Print the vector of that text instead.")
@k_option()
@weighting_option
def translate_word(
    model: firth.Model, other: str, word: str, text: bool, vector: bool, k: int, weighting: Weighting
) -> None:
    """List the words of TO_REF that are nearest to a word of REF.

    Both versions must be in the same vector space: see `firth align`.
    """
    if vector:
        text_vector = model.mixed_vector(other, word, weighting)
        return print_response(text_vector, format_vector(text_vector.vector))
    response = model.translate(other, k=k, text=word, weighting=weighting) if text else model.translate(other, word, k)
    return print_table(response, ((f"{hit.score:.4f}", hit.word) for hit in response.results), "><")
