"""Options that take word lists, groups and lexicons, either inline or as @FILE."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from firth.queries.bias import loaders
from firth.queries.bias.lexicon_files import read_lexicon
from firth.text.word_list_files import read_words
from firth.utils.text_files import is_json_or_toml, read_json_or_toml
from firth_app.cli.options import Command

LISTS_HELP = """A LIST is comma-separated words, or @FILE with one word per line. SETS are written as she/he,her/his, or
@FILE with one set per line. A .json FILE holds the value of the corresponding HTTP field."""


def _read_file(context: click.Context, path: Path, read: Callable[[Path, str | None], Any]) -> Any:
    encoding = context.meta["encoding"]
    return (read_json_or_toml if is_json_or_toml(path) else read)(path.expanduser(), encoding)


def _parse_words(context: click.Context, _parameter: object, value: str | None) -> Any:
    if value is None:
        return None
    if not value.startswith("@"):
        return loaders.split_words(value)
    content = _read_file(context, Path(value[1:]), read_words)
    # A JSON file may hold a table, in which each row is a word followed by numbers.
    is_table = isinstance(content, list) and all(
        isinstance(row, list) and [isinstance(cell, str) for cell in row] == [True] + [False] * (len(row) - 1)
        for row in content
    )
    return [row[0] for row in content] if is_table else content


def _parse_sets(context: click.Context, _parameter: object, value: str | None) -> Any:
    if value is None or value.startswith("@"):
        return value and _read_file(context, Path(value[1:]), loaders.read_sets)
    return list(map(loaders.split_set, loaders.split_words(value)))


def _parse_groups(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Any:
    if len(values) == 1 and ((value := values[0]).startswith("@") or "=" not in value):
        return _parse_sets(context, parameter, value) if value.startswith("@") or "/" in value else value
    word_lists = {name.strip(): words for name, equals, words in (group.partition("=") for group in values) if equals}
    if len(word_lists) < len(values) or len(values) == 1:
        raise click.BadParameter("Expected one built-in name or SETS, or NAME=LIST for each of two or more groups.")
    return {name: _parse_words(context, parameter, words) for name, words in word_lists.items()} or None


def _parse_lexicon(context: click.Context, _parameter: object, value: str | None) -> Any:
    return None if value is None else _read_file(context, Path(value.removeprefix("@")), read_lexicon)


def list_option(*flags: str, help: str) -> Callable[[Command], Command]:
    """Create an option that takes a LIST."""
    return click.option(*flags, callback=_parse_words, metavar="LIST", help=help)


def sets_option(flag: str, help: str) -> Callable[[Command], Command]:
    """Create an option that takes SETS."""
    return click.option(flag, callback=_parse_sets, metavar="SETS", help=help)


def groups_option(default: str) -> Callable[[Command], Command]:
    """Create --groups. `default` is only displayed in the help: the library applies it."""
    text = f"gender, religion or names; or SETS; or NAME=LIST, once per group.  [default: {default}]"
    return click.option("--groups", "--group", multiple=True, callback=_parse_groups, metavar="GROUPS", help=text)


lexicon_option = click.option(
    "--lexicon", callback=_parse_lexicon, metavar="FILE", help="One word and score per line.  [default: VADER]"
)
language_option = click.option("--language", help="ISO 639-1 code, to detect names that are also words.  [default: en]")
dimensions_option = click.option("--dimensions", type=int, help="Subspace dimension.  [default: number of groups - 1]")
SHARED_OPTIONS = {"lexicon": lexicon_option, "language": language_option, "dimensions": dimensions_option}
