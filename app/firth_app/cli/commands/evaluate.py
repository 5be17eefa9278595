"""The `eval` command, and the --eval option of the commands that compare two versions."""

from pathlib import Path
from statistics import fmean
from typing import Any

import click

from firth import Model
from firth.evaluation.evaluator import DEFAULT_TOP
from firth.evaluation.schemas import EvaluationResult, EvaluationScore, RetrievalScore
from firth.queries.documents.schemas import SearchMode
from firth_app.cli.options import ANY_PATH, Command, choice_option, encoding_option, model_command, weighting_option
from firth_app.cli.output import Rows, format_optional, format_table, print_notes, print_response


def eval_option(command: Command) -> Command:
    """Add --eval and --encoding to `command`."""
    help_text = "Score both versions on this evaluation file or BEIR-style directory. Repeatable."
    return click.option("--eval", "evaluate", multiple=True, type=ANY_PATH, help=help_text)(encoding_option(command))


def format_score_rows(before: EvaluationResult | None, after: EvaluationResult | None) -> list[tuple[str, str, str]]:
    """Return one table row per evaluation file: its name, the parent's score and the derived version's score."""
    if not before or not after:
        return [("score", "", "needs --eval FILE")]
    rows = []
    for pair in zip(before.results, after.results, strict=True):
        old, new = ("-" if result.score is None else f"{result.score:.1f} on {result.coverage:.0%}" for result in pair)
        rows.append((pair[0].file, old, new))
    if len(rows) > 1 and before.mean is not None and after.mean is not None:
        rows.append(("mean score", f"{before.mean:.1f}", f"{after.mean:.1f}"))
    return rows


def _format_score(score: EvaluationScore) -> tuple[str, str, str]:
    return format_optional(score.score), f"{score.covered:,}/{score.total:,}", f"{score.covered / score.total:.0%}"


@model_command("eval")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--top", default=DEFAULT_TOP, show_default=True, help="Restrict analogies to this many frequent words.")
@click.option("--sections", is_flag=True, help="Also score each section of an analogy file.")
@choice_option("--mode", SearchMode, "Search mode for retrieval.  [default: hybrid for a collection, otherwise dense]")
@click.option("--split", metavar="NAME", help="For retrieval, read the judgements in qrels/NAME.tsv.  [default: test]")
@click.option("--ignore-identical-ids", is_flag=True, help="For retrieval, omit a result that has its query's id.")
@weighting_option
@encoding_option
def evaluate_model(model: Model, files: tuple[Path, ...], sections: bool, **options: Any) -> None:
    """Score a model on analogies, word pairs, sentence pairs and retrieval.

    An analogy file has four words per line, and is scored by accuracy. A similarity file has two words and a
    number per line, and is scored by Spearman's rho x 100. Lines with an unknown word are skipped.

    A file of sentence pairs, such as STS-B or SICK, has two texts and a number per row, as CSV, TSV or JSON Lines.
    It is scored by Spearman's rho x 100 over all pairs. A pair has a cosine of 0 if one text has no vector.

    A BEIR-style directory has queries.jsonl, and qrels.tsv or qrels/test.tsv. It is scored by nDCG@10, recall and
    MRR, each x 100. A collection searches its own records. A plain model searches the directory's corpus.jsonl.
    """
    evaluation = model.evaluate(*files, **options)
    rows = [(evaluation.model, "kind", "score", "covered", "coverage")]
    for result in evaluation.results:
        print_notes(f"{result.file}: skipped {line!r} as a title or header" for line in result.skipped)
        rows.append((result.file, result.kind, *_format_score(result)))
        rows += [(f"  {name}", "", *_format_score(score)) for name, score in result.sections.items() if sections]
    if len(files) > 1 and evaluation.mean is not None:
        rows.append(("mean", "", f"{evaluation.mean:.1f}", "", ""))
    retrieval = [result for result in evaluation.results if isinstance(result, RetrievalScore)]
    tables = [format_table(rows, "<<>>>")] if len(retrieval) < len(files) else []
    if retrieval:
        tables.append(format_table(_format_retrieval_rows(evaluation.model, retrieval), "<<>>>>>>"))
    print_response(evaluation, "\n\n".join(tables))


def _format_retrieval_rows(ref: str, results: list[RetrievalScore]) -> Rows:
    yield ref, "mode", "nDCG@10", "recall@10", "recall@100", "MRR@10", "queries", "documents"
    metrics = [(result.ndcg_at_10, result.recall_at_10, result.recall_at_100, result.mrr_at_10) for result in results]
    for result, values in zip(results, metrics, strict=True):
        counts = f"{result.covered:,}/{result.total:,}", f"{result.documents:,}"
        yield result.file, result.mode, *map(format_optional, values), *counts
    if len(results) > 1:
        yield "mean", "", *(f"{fmean(column):.1f}" for column in zip(*metrics, strict=True)), "", ""
