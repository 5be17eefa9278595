"""The `debias` command."""

from pathlib import Path
from typing import Any

import click

import firth
from firth.operations.debias.config import DebiasMethod
from firth.operations.debias.pipeline import DebiasResult
from firth.queries.bias.suite import load_suite
from firth_app.cli import list_options
from firth_app.cli.commands.bias import format_audits
from firth_app.cli.commands.evaluate import eval_option, format_score_rows
from firth_app.cli.list_options import list_option, sets_option
from firth_app.cli.options import FILE, choice_option, drop_unset, store_command
from firth_app.cli.output import format_optional, format_table, print_notes, print_response
from firth_store.store import Store


@store_command("debias", epilog=list_options.LISTS_HELP)
@click.argument("ref")
@choice_option("--method", DebiasMethod, "Debiasing method.", "hard")
@click.option("--name", help="Name of the new model.  [default: NAME-debiased]")
@list_options.groups_option("gender")
@click.option("--suite", type=FILE, help="Read the groups and their lists from this audit suite; --groups selects one.")
@list_option("--words", help="Words that should be neutral; their bias is measured.  [default: built-in]")
@sets_option("--equalise", "hard: sets that differ only by group.  [default: built-in, or the defining sets]")
@list_option("--specific", help="hard, soft: additional group-specific words, which are not neutralised.")
@click.option("--learn-specific", is_flag=True, default=None, help="Extend the group-specific words with a classifier.")
@list_options.dimensions_option
@click.option("--lambda", "--strength", "strength", type=float, help="soft: weight of the bias term.  [default: 0.2]")
@click.option("--rounds", type=int, help="inlp: maximum number of classifiers to remove.  [default: 35]")
@eval_option
@list_options.language_option
def debias_version(ref: str, suite: Path | None, store: Store, **options: Any) -> None:
    """Derive a debiased version, and report the bias removed, the residual bias and the loss of quality.

    \b
    hard   removes the groups' subspace from neutral words, and equalises pairs such as she and he
    soft   shrinks that subspace in every word, with a minimal change to inner products
    inlp   removes directions until a linear classifier cannot predict the group of the most biased words
    leace  applies the minimal change that gives the words of all groups the same mean
    """
    options = drop_unset(options)
    result = firth.debias(ref, store=store.root, **(_merge_suite_options(suite, options) if suite else options))
    print_notes(result.notes)
    print_response(result, _format_result(result))


def _merge_suite_options(path: Path, options: dict[str, Any]) -> dict[str, Any]:
    """Return the lists of the suite's selected groups, overridden by `options`."""
    suite = load_suite(path)
    name = options.pop("groups", next(iter(suite.groups)) if len(suite.groups) == 1 else None)
    if not isinstance(name, str) or name not in suite.groups:
        raise firth.InputError(f"Use --groups to select the groups in {path}: {', '.join(suite.groups) or 'none'}.")
    return {"language": suite.language, **suite.groups[name].model_dump(exclude_none=True), **options}


def _format_result(result: DebiasResult) -> str:
    details = ", ".join(f"{name.replace('_', ' ')}: {number:,}" for name, number in result.details.items())
    summary = f"Published {result.model}: {result.method} debiasing of {result.parent}"
    summary += f" ({details})" if details else ""
    rows = [
        ("quality", result.parent, result.model),
        ("recall@10 of the parent's neighbours", "", f"{result.recall:.3f}"),
        ("mean change in their cosines", "", f"{result.cosine_error:.4f}"),
        ("analogies among the groups' own pairs", *map(format_optional, (result.parent_analogies, result.analogies))),
        *format_score_rows(result.parent_scores, result.scores),
    ]
    return "\n\n".join([summary, format_table(rows, "<>>"), format_audits([result.before, result.after])])
