"""Commands replace an existing file only if it is their own unmodified output, or with --force."""

import numpy as np
import pytest

from tests.support.output_files import modify_preserving_metadata, read_directory
from tests.support.output_files import output_directory as output_directory


@pytest.mark.parametrize(
    ("name", "content"),
    [("results.tsv", b"0.1\t0.2\t0.3\n0.4\t0.5\t0.6\n"), ("downloaded.vec", b"1 2\ncat 1 0\n"), ("features.npy", None)],
)
def test_unrelated_file_of_the_same_format_is_preserved(run_cli, royal_model, output_directory, name, content):
    path = output_directory / name
    if content:
        path.write_bytes(content)
    else:
        np.save(path, np.eye(3))
    before = read_directory(output_directory)
    assert "--force" in run_cli("export", "royal", path).stderr
    assert read_directory(output_directory) == before
    assert run_cli("export", "royal", path, "--force").exit_code == 0
    assert path.read_bytes() != before[name]


@pytest.mark.parametrize(
    ("command", "name"),
    [(["synonyms", "society"], "s.txt"), (["bias", "society", "--html"], "r.html"), (["plot", "royal"], "p.svg")],
)
def test_report_is_replaced_until_it_is_modified(run_cli, royal_model, bias_model, output_directory, command, name):
    path = output_directory / name
    assert [run_cli(*command, path).exit_code for _ in range(2)] == [0, 0]
    modify_preserving_metadata(path)
    before = read_directory(output_directory)
    assert "--force" in run_cli(*command, path).stderr
    assert read_directory(output_directory) == before
