"""The `index` command."""

from pathlib import Path
from typing import Any

import click

import firth
from firth.corpus.options import CorpusFormat, Quoting
from firth.operations.indexer.adaptation_report import AdaptationReport, Device
from firth_app.cli.options import ANY_PATH, FILE, choice_option, drop_unset, store_command
from firth_app.cli.output import escape_controls, format_list, print_response
from firth_store.refs import DEFAULT_ALIAS, parse_ref
from firth_store.store import Store

_MAX_LISTED_IDS = 5


@store_command("index")
@click.argument("records", nargs=-1, type=ANY_PATH)
@click.option("--name", help="Name of the collection.  [default: that of --from]")
@click.option("--model", metavar="REF", help="The encoder: any model with dense text vectors.")
@click.option("--id-field", metavar="F", help="The field with the id.  [default: id or _id, or else record numbers]")
@click.option("--text-field", metavar="F", multiple=True, help="A field to search. Repeatable.  [default: text]")
@click.option("--field", metavar="F", multiple=True, help="Another field to store, and to filter on. Repeatable.")
@click.option("--vector-field", metavar="F", help="The field with each record's own vector, instead of --model.")
@click.option("--language", metavar="LANG", help="The lexical index's stemmer, such as es, or none.  [default: en]")
@click.option("--from", "parent", metavar="REF", help="Update this collection: add or replace RECORDS by id.")
@click.option("--delete", type=FILE, metavar="IDS_FILE", help="With --from, delete these ids, one on each line.")
@click.option("--compact", is_flag=True, help="With --from, rewrite all segments without their deleted records.")
@click.option("--adapt", is_flag=True, help="Tune the encoder on the records' text first. Needs the train extra.")
@click.option("--pairs", type=FILE, help="With --adapt, also tune on this file's fields query and id.")
@choice_option("--device", Device, "Where --adapt runs.  [default: auto]")
@click.option("--seed", type=int, help="Random seed of --adapt.  [default: 1]")
@choice_option("--format", CorpusFormat, "The format of RECORDS.  [default: detected]")
@click.option("--encoding", help="Encoding of the input files. A byte order mark overrides it.  [default: utf-8]")
@choice_option("--quoting", Quoting, "Whether quotation marks in CSV or TSV enclose cells.  [default: inferred]")
def index_records(records: tuple[Path, ...], store: Store, **options: Any) -> None:
    """Publish records as a searchable collection, or update one.

    RECORDS is text, JSON, JSON Lines, CSV or Parquet files, optionally compressed (.gz, .bz2, .xz); directories of such
    files; or - for standard input. A field's name matches in any letter case, and a.b selects a nested field.
    """
    if not records and not options["parent"]:
        raise click.UsageError("Missing argument 'RECORDS...'.")
    if [Path("-") in records, options["delete"] == Path("-"), options["pairs"] == Path("-")].count(True) > 1:
        raise click.UsageError("Only one of RECORDS, --delete and --pairs can be standard input.")
    report = firth.index(records or None, store=store.root, **drop_unset(options)).report
    summary = f"Published {report.model}: {report.records:,} record{'' if report.records == 1 else 's'}"
    if report.parent:
        summary += (
            f"; {report.added:,} added, {report.changed:,} changed, {report.unchanged:,} unchanged, "
            f"{report.removed:,} removed since {report.parent}"
        )
    lines = [summary, "Fields: " + ", ".join(f"{name} ({field_type})" for name, field_type in report.fields.items())]
    if report.adaptation:
        lines += _describe_adaptation(report.adaptation)
    if report.absent:
        listed_ids = format_list([repr(record_id[:80]) for record_id in report.absent], _MAX_LISTED_IDS)
        lines.append(f"{len(report.absent):,} of the ids to delete were not in {report.parent}: {listed_ids}")
    name = parse_ref(report.model).name
    if prod_number := store.read_alias(name, DEFAULT_ALIAS):
        lines.append(f"Plain {name} still means {name}@{prod_number}. To move it: firth alias {report.model} prod")
    print_response(report, "\n".join(map(escape_controls, lines)))


def _describe_adaptation(report: AdaptationReport) -> list[str]:
    lines = []
    for label, unit, stage in ("text", "passages", report.text), ("pairs", "queries", report.pairs):
        if stage and stage.steps:
            lines.append(
                f"Adapted to the {label} in {stage.steps} steps: the MRR of {stage.validation_count:,} held-out {unit} "
                f"rose from {stage.mrr_before:.3f} to {stage.mrr_after:.3f}"
            )
        elif stage:
            lines.append(f"Training on the {label} gained too little on held-out examples, and was discarded")
    return lines if report.applied else [*lines, "The encoder is unchanged"]
