"""The `search` and `duplicates` commands, for collections."""

import json
from pathlib import Path
from typing import Any

import click

from firth import Model
from firth.collection.duplicates.schemas import DuplicatesResponse
from firth.queries.documents.schemas import SearchMode, SimilarDocumentsResponse
from firth_app.cli.batch_input import batch_option, run_batch
from firth_app.cli.options import choice_option, filter_option, k_option, model_command, split_vector
from firth_app.cli.output import escape_controls, format_table, is_json_output, print_response, shorten_text

_MAX_FIELD_COLUMNS = 6
_MAX_FIELD_LENGTH = 30


@model_command("search")
@click.argument("text", required=False)
@click.option("--id", help="Query with the record that has this id.")
@click.option("--vector", metavar="NUMBERS", help="Query with a vector, separated by commas or spaces.")
@batch_option
@k_option()
@filter_option
@choice_option("--mode", SearchMode, "Rank by cosine, by BM25, or by both.  [default: hybrid for a text, else dense]")
@click.option("--min-score", type=float, help="Omit results with a lower score.")
def search_records(
    model: Model, text: str | None, id: str | None, vector: str | None, batch: Path | None, **options: Any
) -> None:
    """List the records of a collection that best match a text, another record or a vector.

    The table shortens long values; --json prints all fields in full.
    """
    if [text, id, vector, batch].count(None) != 3:
        raise click.UsageError("Give exactly one of TEXT, --id, --vector and --batch.")
    if batch:
        return run_batch(batch, 1, lambda queries: model.search_batch(queries, **options), _format_batch_hits)
    response = model.search(text, id=id, vector=None if vector is None else split_vector(vector), **options)
    if not response.results and not is_json_output():
        return click.echo("No record matches.", err=True)
    return print_response(response, lambda: _format_hits(response))


@model_command("duplicates")
@click.option("--min-score", default=0.9, show_default=True, help="The lowest cosine of a duplicate.")
@filter_option
@click.option("--exact", is_flag=True, help="Compare all pairs even in a large collection, in quadratic time.")
@click.option("--ids", "prints_ids", is_flag=True, help="Print only the duplicates' ids, for firth index --delete.")
def list_duplicates(model: Model, prints_ids: bool, **options: Any) -> None:
    """List the clusters of near-duplicate records in a collection.

    Each cluster starts with the record to keep. Each score is the cosine with that record.
    """
    if prints_ids and is_json_output():
        raise click.UsageError("Give either --ids or --json.")
    response = model.duplicates(**options)
    if not is_json_output():
        click.echo(
            f"{response.model}: {response.duplicate_count:,} of {response.record_count:,} records are duplicates; "
            f"clusters: {len(response.clusters):,}; search: {'exact' if response.exact else 'approximate'}",
            err=True,
        )
        if not response.clusters:
            return
    print_response(response, lambda: _format_duplicate_ids(response) if prints_ids else _format_clusters(response))


def _format_hits(response: SimilarDocumentsResponse) -> str:
    field_names = dict.fromkeys(name for hit in response.results for name in hit.fields)
    names = [name for name in field_names if name not in response.text_fields][:_MAX_FIELD_COLUMNS]
    texts = [shorten_text(hit.get_text(response.text_fields)) for hit in response.results]
    rows = [["score", "id", *names, "text" if any(texts) else ""]]
    for hit, text in zip(response.results, texts, strict=True):
        rows.append([f"{hit.score:.4f}", hit.id, *(_format_value(hit.fields.get(name, "")) for name in names), text])
    return format_table(rows, ">" + "<" * (len(names) + 2))


def _format_batch_hits(response: SimilarDocumentsResponse) -> list[str]:
    return [f"{escape_controls(hit.id)}\t{hit.score:.4f}" for hit in response.results]


def _format_clusters(response: DuplicatesResponse) -> str:
    rows: list[tuple[str, str, str]] = []
    for cluster in response.clusters:
        rows.append(("", "", ""))
        for index, record in enumerate(cluster.records):
            score = f"{record.score:.4f}" if index else "keep"
            rows.append((score, record.id, shorten_text(record.excerpt)))
    return format_table(rows[1:], "><<")


def _format_duplicate_ids(response: DuplicatesResponse) -> str:
    return "\n".join(escape_controls(record.id) for cluster in response.clusters for record in cluster.records[1:])


def _format_value(value: object) -> str:
    return shorten_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), _MAX_FIELD_LENGTH)
