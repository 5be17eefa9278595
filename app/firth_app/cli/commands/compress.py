"""The `compress` command."""

from typing import Any

import click

import firth
from firth_app.cli.commands.evaluate import eval_option, format_score_rows
from firth_app.cli.options import POSITIVE, choice_option, store_command
from firth_app.cli.output import print_table
from firth_store.matrix import Precision
from firth_store.store import Store


@store_command("compress")
@click.argument("ref")
@click.option("--name", help="Name of the new model.  [default: NAME-compressed]")
@click.option("--words", type=POSITIVE, metavar="N", help="Keep the N most frequent words. Word pieces are all kept.")
@click.option("--dim", type=POSITIVE, help="Project onto this many dimensions.")
@choice_option("--precision", Precision, "Data type of the stored vectors.", "int8")
@eval_option
def compress_version(ref: str, store: Store, **options: Any) -> None:
    """Derive a smaller version, and report the change in size, recall and score."""
    result = firth.compress(ref, store=store.root, **options)
    parent = firth.describe(result.parent, store.root)
    size = f"{result.size / 1e6:,.1f} ({result.size / result.parent_size:.0%})"
    rows = [
        ("", result.parent, result.model),
        ("vectors", f"{parent.words:,} x {parent.dim}", f"{result.words:,} x {result.dim}, {result.precision}"),
        ("MB on disk", f"{result.parent_size / 1e6:,.1f}", size),
        ("recall@10 of the true neighbours", "", f"{result.recall:.3f}"),
        ("mean change in their cosines", "", f"{result.cosine_error:.4f}"),
    ]
    print_table(result, rows + format_score_rows(result.parent_scores, result.scores), "<>>")
