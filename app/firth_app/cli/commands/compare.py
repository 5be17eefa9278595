"""The `compare` and `path` commands."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

import click

import firth
from firth.queries.bias.formatting import format_number
from firth.queries.comparison.schemas import CompareNeighboursResponse, CompareResponse
from firth_app.cli.commands.evaluate import eval_option
from firth_app.cli.options import k_option, model_command, store_command
from firth_app.cli.output import Rows, escape_controls, format_note, format_optional, format_table, print_response
from firth_store.store import Store


@store_command("compare")
@click.argument("earlier", metavar="REF")
@click.argument("later", metavar="REF")
@click.argument("word", required=False)
@k_option(10, "Number of words in each list.")
@click.option("--min-count", default=0, help="Minimum count in both corpora for a word to be listed as moved.")
@click.option("--most-frequent", default=200_000, show_default=True, help="Number of words to compare per version.")
@click.option("--bias/--no-bias", default=True, show_default=True, help="Run the built-in bias audit on both.")
@eval_option
def compare_versions(
    earlier: str, later: str, word: str | None, k: int, evaluate: tuple[Path, ...], store: Store, **options: int
) -> None:
    """Compare the vocabulary, meanings, scores and bias of two versions.

    Give the earlier version first. With a WORD, list its neighbours in both versions instead.
    """
    if word is None:
        comparison = firth.compare(earlier, later, k, evaluate=evaluate, store=store.root, **options)
        return print_response(comparison, "\n".join(_format_comparison(comparison)))
    if evaluate:
        raise click.UsageError("--eval scores whole versions. Remove either --eval or WORD.")
    response = firth.open(earlier, store.root).compare_neighbours(later, word, k)
    return print_response(response, _format_side_by_side(response))


def _format_comparison(comparison: CompareResponse) -> Iterator[str]:
    refs = comparison.model, comparison.other
    yield f"{comparison.model} -> {comparison.other}: {comparison.shared:,} words in both"
    for label, words in (("gained", comparison.gained), ("lost", comparison.lost)):
        examples = ", ".join(entry.word for entry in words.results)
        examples += ", ..." if words.total > len(words.results) else ""
        yield escape_controls(f"{label} {words.total:,}" + (f": {examples}" if examples else ""))
    if alignment := comparison.alignment:
        summary = f"Aligned on {alignment.anchors:,} words" if alignment.rotated else "In one space already"
        yield f"{summary}; a frequent word's cosine with its earlier self is {alignment.similarity:.3f} on average."
        yield "\n" + (format_table(_format_shifts(comparison), "<>>><<") if comparison.moved else "No word moved.")
    rows = [
        (entry.name, *map(format_optional, (entry.before, entry.after)), format_optional(entry.change, "+z.1f", ""))
        for entry in comparison.scores
    ]
    no_scores = "Neither version has recorded scores. Give --eval FILE to measure some."
    yield "\n" + (format_table([("score", *refs, "change"), *rows], "<>>>") if rows else no_scores)
    if comparison.bias:
        yield "\n" + format_table(_format_bias_changes(comparison), "<>>><<")
        yield f"`firth bias {' '.join(refs)}` gives the intervals."
    if comparison.notes:
        yield "\n" + "\n".join(map(format_note, comparison.notes))


def _format_shifts(comparison: CompareResponse) -> Rows:
    yield "moved most", "score", "distance", "usual", "was near", "is near"
    for entry in comparison.moved:
        numbers = (f"{value:.2f}" for value in (entry.score, entry.distance, entry.usual))
        yield entry.word, *numbers, ", ".join(entry.before[:3]), ", ".join(entry.after[:3])


def _format_bias_changes(comparison: CompareResponse) -> Rows:
    yield "bias", comparison.model, comparison.other, "from ideal", "", ""
    for entry in comparison.bias:
        findings = entry.before, entry.after
        values = (format_number(finding.value) if finding else "-" for finding in findings)
        control = "control" if any(finding and finding.control for finding in findings) else ""
        unreliable = "unreliable" if any(finding and not finding.reliable for finding in findings) else ""
        yield entry.id, *values, format_optional(entry.change, "+z.3f", ""), control, unreliable


def _format_side_by_side(response: CompareNeighboursResponse) -> str:
    sides = response.before, response.after
    columns = [
        [(f"{hit.score:.3f}", f"{hit.word} *" if hit.shared else hit.word) for hit in side.results] for side in sides
    ]
    rows = [(*old, *new) for old, new in zip_longest(*columns, fillvalue=("", ""))]
    header = [cell for side in sides for cell in ("", f"{side.word} in {side.model}")]
    distance = "" if response.distance is None else f" Its distance after alignment is {response.distance:.2f}."
    return f"{format_table([header, *rows], '><><')}\n\n{response.overlap:.0%} are in both lists (*).{distance}"


@model_command("path")
@click.argument("later", nargs=-1, required=True, metavar="REF...")
@click.argument("word")
@k_option(8, "Number of neighbours per version.")
def print_word_path(model: firth.Model, later: tuple[str, ...], word: str, k: int) -> None:
    """Track a word through a series of versions. `firth plot` draws the path."""
    response = model.path(later, word, k)
    rows = [
        (step.model, step.count, format_optional(step.distance, ".2f", ""), ", ".join(hit.word for hit in step.results))
        for step in response.steps
    ]
    missing = f"\nNot in {', '.join(response.missing)}." if response.missing else ""
    table = format_table([(response.word, "count", "distance", "neighbours"), *rows], "<>><")
    print_response(response, table + missing)
