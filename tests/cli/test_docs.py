"""The manual matches the product: its links resolve, and its examples use existing commands and options."""

import re
import shlex

import click
import pytest

from firth_app.cli.main import main
from firth_trainer.config.registry import ALGORITHMS, parse_options
from tests.support.paths import PROJECT_ROOT

PAGES = [PROJECT_ROOT / "README.md", PROJECT_ROOT / "CHANGELOG.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
parametrize_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read_prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def extract_commands(page):
    """Yield the arguments of each `firth` command in the page's shell blocks."""
    for language, block in CODE_BLOCK.findall(page.read_text(encoding="utf-8")):
        for line in block.replace("\\\n", "").splitlines() if language in {"sh", "console"} else []:
            if match := re.search(r"(?:^|\s)firth (.*)", line.partition("  #")[0]):
                yield shlex.split(match[1])


def parse_command(arguments):
    """Check command and option names only, because the files in the examples do not exist."""
    command, context = main, click.Context(main)
    while isinstance(command, click.Group):
        command, arguments = command.get_command(context, arguments[0]), arguments[1:]
        assert command, "no such command"
    command.make_parser(click.Context(command)).parse_args(arguments)


@parametrize_page
def test_links_resolve_to_a_file_and_a_heading(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", read_prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        assert not anchor or anchor in list_anchors(target), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(PROJECT_ROOT)})" not in read_prose(PAGES[0])] == []


def test_the_examples_use_commands_and_options_that_exist():
    examples = [arguments for page in PAGES for arguments in extract_commands(page)]
    assert len(examples) > 50
    for arguments in examples:
        parse_command(arguments)
    with pytest.raises(click.NoSuchOption):
        parse_command(["probe", "weat", "sotu", "--no-such-option"])


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_default_in_help_matches_every_algorithm(algo):
    defaults = parse_options({"algo": algo}).to_record()
    helps = {option.name: getattr(option, "help", None) or "" for option in main.commands["train"].params}
    documented = {
        name: match[1] for name in defaults if (match := re.search(r"\[default: (\S+)\]", helps.get(name, "")))
    }
    for name in documented.keys() - {"algo", "memory"}:
        value = defaults[name]
        assert documented[name] == (f"{value:g}" if isinstance(value, float) else str(value)), name
    assert len(documented) > 2
