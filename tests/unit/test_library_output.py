"""The library names no command-line flag, and reports progress through a callback."""

import ast
import re
from io import StringIO

import pytest
from tqdm import tqdm

import firth
from firth.utils.progress import set_progress_callback
from tests.support.paths import PROJECT_ROOT

LIBRARY_DIRECTORIES = ["firth", "models_store/firth_store", "trainer/firth_trainer"]
# A flag, or the prefix of one that an f-string or concatenation completes.
FLAG = re.compile(r"(?<![\w<!(-])--(?:[a-z][a-z-]*|$)")


def find_flags(source):
    """Return the line number and flag of each match in the string literals of `source`, except docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    literals = [node for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    return [(node.lineno, flag) for node in literals if node not in docstrings for flag in FLAG.findall(node.value)]


def test_scan_finds_flags_in_literals_only():
    source = '"""--doc"""\nfail("Lower --min-count.")  # --comment\nfail(f"Remove --{name}.")\nfail("<!-- a--b")'
    assert sorted(find_flags(source)) == [(2, "--min-count"), (3, "--")]


@pytest.mark.parametrize("directory", LIBRARY_DIRECTORIES)
def test_library_strings_name_no_flag(directory):
    paths = sorted((PROJECT_ROOT / directory).rglob("*.py"))
    assert paths
    assert [f"{path}:{line}: {flag}" for path in paths for line, flag in find_flags(path.read_text())] == []


def test_progress_callback_receives_progress(tmp_path):
    bars = []

    def create_bar(**keywords):
        bars.append(tqdm(file=StringIO(), **keywords))
        return bars[-1]

    (path := tmp_path / "vectors.txt").write_text("cat 1 0\ndog 1 1\n")
    set_progress_callback(create_bar)
    try:
        firth.import_vectors(path, "pets")
    finally:
        set_progress_callback(None)
    assert (bars[0].n, bars[0].total) == (16, 16)
