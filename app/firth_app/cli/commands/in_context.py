"""The `in-context` commands, for contextual vectors."""

from collections.abc import Sequence
from typing import Any

import click

from firth import Model
from firth.queries.contextual.schemas import DEFAULT_LAYER_WEIGHTS
from firth_app.cli.options import model_command
from firth_app.cli.output import escape_controls, print_response, print_table

_LAYER_NAMES = ("characters", "first LSTM", "second LSTM")

_layers_option = click.option(
    "--layers",
    nargs=len(DEFAULT_LAYER_WEIGHTS),
    type=float,
    default=DEFAULT_LAYER_WEIGHTS,
    metavar="W0 W1 W2",
    help="Weights of the character layer and the two LSTM layers.  [default: 1 1 1]",
)


@model_command("vectors")
@click.argument("text")
@_layers_option
def print_token_vectors(model: Model, text: str, layers: Sequence[float]) -> None:
    """Print each token of a text with its vector."""
    response = model.vectors_in_context(text, layers)
    lines = (" ".join([escape_controls(entry.token), *map("{:.7g}".format, entry.vector)]) for entry in response.tokens)
    print_response(response, lambda: "\n".join(lines))


@model_command("similarity")
@click.argument("word")
@click.argument("a")
@click.argument("b")
@click.option("--word-b", help="Form of the word in B, if it differs.")
@click.option("--occurrence-a", default=1, show_default=True, help="Occurrence of the word in A, counted from 1.")
@click.option("--occurrence-b", default=1, show_default=True, help="Occurrence of the word in B, counted from 1.")
@_layers_option
def print_token_similarity(model: Model, word: str, a: str, b: str, **options: Any) -> None:
    """Print the cosine similarity of a word's occurrences in the texts A and B."""
    response = model.similarity_in_context(word, a, b, **options)
    scores = zip((response.score, *response.layer_scores), ("mixed", *_LAYER_NAMES), strict=True)
    print_table(response, ((f"{score:.4f}", name) for score, name in scores), "><")


@click.group("in-context", commands=[print_token_vectors, print_token_similarity])
def in_context_group() -> None:
    """Query the contextual vectors of an elmo model."""
