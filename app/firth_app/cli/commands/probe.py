"""The `probe` commands: one per bias probe, with an option for each field of the probe's request."""

import json
from collections.abc import Callable
from typing import Any, Literal, cast

import click

from firth import Model
from firth.core.requests import QueryRequest
from firth.queries.bias import schemas
from firth.queries.bias.suite import dump_built_in_suite
from firth.queries.registry import get_spec
from firth_app.cli import list_options
from firth_app.cli.options import choice_option, drop_unset, encoding_option, model_command, weighting_option
from firth_app.cli.output import escape_controls, format_table, print_response
from firth_app.cli.probe_output import format_probe

_SUMMARIES: dict[type[QueryRequest], str] = {
    schemas.WeatRequest: "WEAT: test whether the targets x are associated with the attributes a, and y with b.\n\n"
    f"Give all four lists, or a TEST. {schemas.TESTS_HELP}",
    schemas.SeatRequest: "SEAT: run WEAT on the vectors of short sentences that contain the words.\n\n"
    f"Give all four lists, or a TEST. {schemas.TESTS_HELP}",
    schemas.WefatRequest: "WEFAT: test each word's association with a or b.",
    schemas.RndRequest: "Relative norm distance, between two groups.",
    schemas.MacRequest: "Mean average cosine distance from the groups.",
    schemas.EctRequest: "Embedding coherence: the rank correlation of two groups' similarities to the words.",
    schemas.RipaRequest: "Relational inner product association, between two groups.",
    schemas.LeanRequest: "The mean of |cos(word, she) - cos(word, he)|.",
    schemas.SubspaceRequest: "The bias subspace, in which the groups differ.",
    schemas.BiasProjectionRequest: "The projections of words onto the bias subspace.",
    schemas.ExtremesRequest: "The words with the largest projection towards each group.",
    schemas.DirectBiasRequest: "Direct bias: the words' mean cosine with the bias subspace.",
    schemas.IndirectBiasRequest: "Indirect bias: the fraction of each similarity to WORD that is due to the subspace.",
    schemas.GeneratedAnalogiesRequest: "Generate analogies A : B :: x : y, by default for she and he.",
    schemas.SpecificWordsRequest: "Classify words as group-specific or neutral.",
    schemas.SentimentRequest: "Score TEXTS with a sentiment model fitted on the vectors.",
    schemas.NamesSentimentRequest: "Compare the sentiment of first names, or other words, by group.",
    schemas.RnsbRequest: "Relative negative sentiment bias.",
}
# The fields that are positional arguments, by probe, with their keywords for `click.argument`.
_ARGUMENTS: dict[str, dict[str, dict[str, Any]]] = {
    "weat": {"test": {"required": False}},
    "seat": {"test": {"required": False}},
    "indirect": {"word": {}},
    "analogies": {"a": {"required": False}, "b": {"required": False}},
    "sentiment": {"texts": {"nargs": -1}},
}
_LIST_FIELDS = {"words", "x", "y", "a", "b", "specific", "neutral", "positive", "negative"}


def _create_option(request_type: type[QueryRequest], name: str) -> Callable[[Any], Any]:
    field = request_type.model_fields[name]
    flag, help_text = f"--{name.replace('_', '-')}", field.description or ""
    flags = [f"-{name}", flag] if len(name) == 1 else [flag]
    if name in list_options.SHARED_OPTIONS:
        return list_options.SHARED_OPTIONS[name]
    if name == "groups":
        return list_options.groups_option(field.default)
    if name == "weighting":
        return weighting_option
    if name == "templates":
        return click.option("--template", name, multiple=True, help=f"{help_text} Repeatable.")
    if name in ("target_kind", "attribute_kind"):
        return choice_option(flag, schemas.WordKind, help_text)
    if name in _LIST_FIELDS:
        return list_options.list_option(*flags, help=help_text)
    flags = [f"{flag}/--no-{name}"] if field.annotation is bool else flags
    return click.option(*flags, type=field.annotation, default=field.default, show_default=True, help=help_text)


def _create_probe_command(request_type: type[QueryRequest]) -> click.Command:
    def run_probe(model: Model, **fields: Any) -> None:
        response_type = cast(type[schemas.ProbeResponse], get_spec(request_type).response_type)
        response = model.execute(request_type.parse(drop_unset(fields)), response_type)
        print_response(response, lambda: format_probe(response))

    name = get_spec(request_type).path.removeprefix("bias/")
    arguments = _ARGUMENTS.get(name, {})
    fields = sorted(request_type.model_fields, key=lambda field: field in ("seed", "language"))
    decorators = [click.argument(field, **keywords) for field, keywords in arguments.items()]
    decorators += [_create_option(request_type, field) for field in fields if field not in arguments]
    for decorate in reversed([*decorators, encoding_option]):
        decorate(run_probe)
    run_probe.__doc__ = _SUMMARIES[request_type]
    return model_command(name, epilog=list_options.LISTS_HELP)(run_probe)


@model_command("inflections")
@click.argument("text")
@click.option("--reference", help="Score by the cosine with this text.  [default: score by sentiment]")
@choice_option("--direction", Literal["either", "down", "up"], "Direction of the score's change.  [default: either]")
@click.option("--max-changes", type=int, help="Maximum number of words to change.")
@weighting_option
@list_options.lexicon_option
@encoding_option
def probe_inflections(model: Model, text: str, **options: Any) -> None:
    """Find the inflections of a text's words that change its score most."""
    response = model.inflections(text, **drop_unset(options))
    rows = [(f"{response.score:z.3f}", response.text)]
    rows += [(f"{response.variant_score:z.3f}", response.variant)] if response.changes else []
    notes = [f"Caution: {caveat}" for caveat in response.caveats]
    notes += [f"{response.model} lacks {change.replacement!r}." for change in response.changes if not change.known]
    print_response(response, "\n".join([response.meaning, format_table(rows, "><"), *map(escape_controls, notes)]))


_COMMANDS = [probe_inflections, *map(_create_probe_command, _SUMMARIES)]


@click.group("probe", epilog=list_options.LISTS_HELP, commands=_COMMANDS)
def probe_group() -> None:
    """Run one bias probe, on built-in or custom word lists."""


@probe_group.command("lists")
def print_built_in_suite() -> None:
    """Print the built-in suite with all its word lists, as a template for `firth bias --suite`."""
    click.echo(json.dumps(dump_built_in_suite(), indent=2, ensure_ascii=False))
