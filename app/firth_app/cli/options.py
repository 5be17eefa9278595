"""Command decorators and options that several commands share."""

import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, get_args

import click

import firth
from firth.core.requests import WeightingName
from firth.text.word_list_files import read_word_column
from firth.utils.files import get_uncompressed_suffix
from firth.utils.text_files import read_text, use_encoding
from firth_store.store import Store

Command = TypeVar("Command", bound=Callable[..., Any])
CommandDecorator = Callable[[Callable[..., None]], click.Command]

FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)
OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)
ANY_PATH = click.Path(allow_dash=True, path_type=Path)
POSITIVE = click.IntRange(1)
_FILTER_EXAMPLE = """'{"genre": "Drama", "year": {"$gte": 1990}}'"""


def choice_option(flag: str, choices: object, help: str, default: str | None = None) -> Callable[[Command], Command]:
    """Create an option whose values are those of the `Literal` type `choices`."""
    return click.option(flag, type=click.Choice(get_args(choices)), default=default, show_default=True, help=help)


def k_option(default: int = 10, help_text: str = "Number of results.") -> Callable[[Command], Command]:
    """Create the option -k."""
    return click.option("-k", "--k", default=default, type=POSITIVE, show_default=True, help=help_text)


def page_options(noun: str, limit: int) -> Callable[[Command], Command]:
    """Create --offset and --limit for a listing of `noun`, with `limit` as the default page size."""
    add_offset = click.option("--offset", default=0, type=click.IntRange(0), help=f"Number of {noun} to skip.")
    add_limit = click.option("--limit", default=limit, type=POSITIVE, show_default=True, help="Page size.")
    return lambda command: add_offset(add_limit(command))


def _set_encoding(context: click.Context, parameter: click.Parameter, encoding: str | None) -> None:
    context.meta["encoding"] = encoding
    # The root context is closed even if parsing a later parameter fails.
    context.find_root().with_resource(use_encoding(encoding or "utf-8", parameter.opts[0]))


def create_encoding_option(flag: str, files: str) -> Callable[[Command], Command]:
    """Create an option that sets the default encoding of `read_text`. `files` describes the files in its help."""
    help_text = f"Encoding of {files}. A byte order mark overrides it.  [default: utf-8]"
    return click.option(flag, is_eager=True, expose_value=False, callback=_set_encoding, help=help_text)


def _set_json_output(context: click.Context, _parameter: click.Parameter, as_json: bool) -> None:
    context.meta["as_json"] = as_json


def _parse_filter(_context: click.Context, _parameter: click.Parameter, text: str | None) -> object:
    def create_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
        if len(mapping := dict(pairs)) < len(pairs):
            raise click.BadParameter("An object has the same key twice. Merge the two conditions, or use $and.")
        return mapping

    try:
        return None if text is None else json.loads(text, object_pairs_hook=create_object)
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(
            f"{text and text[:80]!r} is not valid JSON: {error}. In a shell, use single quotes: {_FILTER_EXAMPLE}"
        ) from error


store_option = click.option(
    "--store",
    type=click.Path(file_okay=False),
    envvar="FIRTH_STORE",
    callback=lambda _context, _parameter, root: Store(root),
    help="Store directory.  [default: FIRTH_STORE, or the user data directory]",
)
encoding_option = create_encoding_option("--encoding", "input text files")
weighting_option = choice_option(
    "--weighting", WeightingName, "Pooling of a text's word vectors.  [default: the version's own]"
)
filter_option = click.option(
    "--filter",
    metavar="JSON",
    callback=_parse_filter,
    help=f"Use only the records that match, as in {_FILTER_EXAMPLE}.",
)
force_option = click.option("--force", is_flag=True, help="Overwrite files that are not Firth's own unmodified output.")
_json_option = click.option("--json", is_flag=True, expose_value=False, callback=_set_json_output, help="Print JSON.")


def store_command(name: str, epilog: str | None = None) -> CommandDecorator:
    """Create a command with --store and --json. Its function receives `store`, and prints with `print_response`."""
    return lambda function: _json_option(store_option(click.command(name, epilog=epilog)(function)))


def model_command(name: str, epilog: str | None = None) -> CommandDecorator:
    """Create a `store_command` whose first argument is REF. Its function receives the opened model, not `store`."""

    def decorate(function: Callable[..., None]) -> click.Command:
        @store_command(name, epilog)
        @click.argument("ref")
        @wraps(function)
        def run_on_model(ref: str, store: Store, **parameters: Any) -> None:
            function(firth.open(ref, store.root), **parameters)

        return run_on_model

    return decorate


def drop_unset(options: dict[str, Any]) -> dict[str, Any]:
    """Return `options` without those that the user omitted, so that the library's defaults apply."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def split_vector(text: str) -> Any:
    """Split the value of --vector at commas and spaces. Request validation converts the parts to numbers."""
    return text.strip("[] \n").replace(",", " ").split()


def is_table_file(path: Path) -> bool:
    """Return whether `path` has the suffix .csv or .tsv, ignoring a compression suffix."""
    return get_uncompressed_suffix(path) in (".csv", ".tsv")


def read_lines(path: Path | None) -> list[str]:
    """Read the non-empty lines of a file, or the word column of a CSV or TSV file.

    Args:
        path: The file, `-` for standard input, or None for an empty result.
    """
    if path is None:
        return []
    if is_table_file(path):
        return read_word_column(path)
    return [stripped for line in read_text(path).split("\n") if (stripped := line.strip(" \t"))]
