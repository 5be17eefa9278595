"""The `models`, `show`, `alias` and `verify` commands."""

from collections.abc import Mapping
from textwrap import shorten
from typing import Any

import click
from pydantic import BaseModel, Field

import firth
from firth.catalog.descriptions import ModelDescription, ModelSummary, format_shape
from firth.core.drift_reporting import check_drift
from firth_app.cli.commands.bias import limit_option, suite_option
from firth_app.cli.flags import replace_parameters
from firth_app.cli.options import store_command
from firth_app.cli.output import escape_controls, format_index, format_list, format_table, print_response, print_table
from firth_store.pieces import PieceSettings
from firth_store.store import Store

_AUDIT_STATUS = {None: "", True: ", passed", False: ", failed"}
_MAX_VALUE_LENGTH = 100


class VerificationResult(BaseModel):
    """The output of `firth verify --json`: the intact versions, and the error or drift warning of others by REF."""

    whole: list[str]
    failed: dict[str, str]
    warnings: dict[str, str] = Field(default_factory=dict, exclude_if=lambda warnings: not warnings)


def _format_fields(fields: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={shorten(str(value), _MAX_VALUE_LENGTH)}" for name, value in fields.items())


def _format_piece_settings(settings: PieceSettings) -> str:
    truncation = f"truncated at {settings.max_length:,} tokens" if settings.max_length else "not truncated"
    return f"word pieces; texts are {truncation}; vectors are {'' if settings.normalize else 'not '}normalised"


def _format_summary(model: ModelSummary) -> tuple[str, ...]:
    algo = f"{model.algo} (static text)" if model.static_text and not model.collection else model.algo
    size = f"{model.collection.records:,} records" if model.collection else f"{model.words:,}"
    dim, versions = (model.collection or model).dim, " ".join(map(str, model.versions))
    return model.model, algo, size, f"{dim:,}" if dim else "", versions, _format_fields(model.aliases)


def _format_size(model: ModelDescription) -> str:
    collection = model.collection
    shape = format_shape(collection.records, collection.dim, "records") if collection else None
    shared = f", of which {model.shared_size / 1e6:,.1f} MB is shared with other versions" if model.shared_size else ""
    return f"{shape or format_shape(model.words, model.dim)}, {model.algo}, {model.size / 1e6:,.1f} MB on disk{shared}"


@store_command("models")
def list_models(store: Store) -> None:
    """List the models in the store."""
    listing = firth.models(store.root)
    rows = [("model", "algo", "words", "dim", "versions", "aliases"), *map(_format_summary, listing.data)]
    lines = [format_table(rows, "<<>><<")] if listing.data else []
    lines += map(replace_parameters, listing.unavailable.values())
    print_response(listing, "\n".join(lines) or f"{store.root} has no models. Run `firth import`, `train` or `demo`.")


@store_command("show")
@click.argument("ref")
def show_version(ref: str, store: Store) -> None:
    """Print a version's properties and provenance."""
    model = firth.describe(ref, store.root)
    collection = model.collection
    rows = {
        "model": model.model,
        "digest": model.digest,
        "created": model.created_at,
        "parent": model.parent and model.parent.ref,
        "vectors": _format_size(model),
        "encoder": collection and (collection.encoder or "none; the records have their own vectors"),
        "fields": collection and ", ".join(f"{name} ({field_type})" for name, field_type in collection.fields.items()),
        "language": collection and collection.language,
        "segments": collection and collection.segments,
        "abilities": ", ".join(model.abilities),
        "search": model.dim and not collection and format_index(model.index),
        "subwords": model.subwords and f"{model.subwords.min_n} to {model.subwords.max_n} characters",
        "static text": model.static_text and _format_piece_settings(model.static_text),
        "pooling": model.pooling and ", ".join(["weighted", *(step for step, flag in model.pooling if flag is True)]),
        "counts": model.counts_estimated and not collection and "estimated from rank",
        "source": format_list([source.name for source in model.sources], 3),
        "tokens": model.tokens and f"{model.tokens:,}",
        "options": _format_fields(model.options),
        "losses": " ".join(f"{loss:.4g}" for loss in model.losses),
        "scores": ", ".join(f"{name}={score:.1f}" for name, score in model.scores.items()),
        "by epoch": " ".join(f"{scores['mean']:.1f}" for scores in model.epoch_scores),
        "seconds": _format_fields(model.seconds),
        "versions": " ".join(map(str, model.versions)),
        "aliases": _format_fields(model.aliases),
        **{f"limits of {alias}": _format_fields(limits or {}) or "damaged" for alias, limits in model.limits.items()},
        **{title: f"{note.created}{_AUDIT_STATUS[note.passed]}" for title, note in model.audits.items()},
    }
    print_table(model, ((label, value) for label, value in rows.items() if value), "<<")


@store_command("alias")
@click.argument("ref")
@click.argument("alias")
@limit_option
@suite_option
@click.option("--drop-limits", is_flag=True, help="Delete the limits stored with the alias.")
def set_alias(ref: str, alias: str, store: Store, **options: Any) -> None:
    """Point ALIAS at a version.

    If a model has the alias `prod`, its plain name resolves to that version instead of the latest.

    With --limit or --suite, the version is audited first and rejected if it fails (exit status 3). The limits are
    stored with the alias, and also apply to every later version.
    """
    result = firth.alias(ref, alias, store=store.root, **options)
    text = f"{result.model.partition('@')[0]}@{alias} now means {result.model}"
    text += f", which is within its bias limits: {_format_fields(result.limits)}" if result.limits else ""
    text += f". It could not be checked on {', '.join(result.unchecked)}" if result.unchecked else ""
    print_response(result, escape_controls(text))


@store_command("verify")
@click.argument("ref", required=False)
def verify_versions(ref: str | None, store: Store) -> None:
    """Verify the checksums of a version, or of the whole store.

    Also check that the installed stemmer, lemmatiser and segmenter reproduce each version's tokens.
    """
    result = VerificationResult(whole=[], failed={})
    refs = [] if ref is None else ["{}@{}".format(*store.resolve(ref))]
    for name in store.list_names() if ref is None else ():
        refs += [f"{name}@{number}" for number in store.list_versions(name)]
        for alias, number in store.list_aliases(name).items():
            if not store.has_version(name, number):
                result.failed[f"{name}@{alias}"] = f"The alias {name}@{alias} points to no version. Set it again."
    if not refs:
        raise firth.UnknownModelError(f"{store.root} has no models to verify. Check --store or FIRTH_STORE.")
    for pinned_ref in refs:
        try:
            version = store.open(pinned_ref)
            version.verify()
            if warning := check_drift(version):
                result.warnings[pinned_ref] = warning
            result.whole.append(pinned_ref)
        except firth.FirthError as error:
            result.failed[pinned_ref] = str(error)
    problems = map(replace_parameters, [*result.warnings.values(), *result.failed.values()])
    print_response(result, "\n".join([*(f"{pinned_ref} is whole" for pinned_ref in result.whole), *problems]))
    if result.failed:
        raise click.ClickException(f"Verification failed for {', '.join(result.failed)}.")
