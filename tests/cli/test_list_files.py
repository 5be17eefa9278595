"""Encodings and spreadsheet formats of the commands' input files, and spreadsheet-safe batch output."""

import csv
import io
import json

import numpy as np
import pytest

import firth
from tests.support.helpers import parse_json_output
from tests.support.input_files import write_file as write_file


@pytest.fixture
def model():
    words = ["café", "tea", "cat", "=1+1", "@home", '"open', "-5", "-ish", "a,=b"]
    return firth.publish("m", words, np.random.default_rng(0).normal(size=(len(words), 4)))


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ("eval m", "café tea 1\ncat tea 2\ncafé cat 3\n"),
        ("compare m m --no-bias --eval", "café tea 1\ncat tea 2\ncafé cat 3\n"),
        ("similarity m --batch", "café tea\n"),
        ("neighbours m tea --allow-file", "café\n"),
    ],
)
def test_encoding_option_applies_to_input_files(model, run_cli, write_file, arguments, text):
    expected = parse_json_output(run_cli(*arguments.split(), write_file(text), "--json"))
    path = write_file(text.encode("cp1252"))
    assert parse_json_output(run_cli(*arguments.split(), path, "--json", "--encoding", "cp1252")) == expected
    assert "name its encoding with --encoding" in run_cli(*arguments.split(), path).stderr


def test_batch_output_is_safe_in_a_spreadsheet(model, run_cli, write_file):
    path = write_file("=1+1\n")
    rows = list(csv.reader(io.StringIO(run_cli("neighbours", "m", "--batch", path).stdout), delimiter="\t"))
    assert {query for query, _, _ in rows} == {"'=1+1"}
    assert {word for _, word, _ in rows} == {"café", "tea", "cat", "'@home", '"open', "-5", "'-ish", "a,=b"}
    assert min(float(score) for _, _, score in rows) < 0
    exact = json.loads(run_cli("neighbours", "m", "--batch", path, "--json").stdout)
    assert exact == model.neighbours_batch(["=1+1"]).model_dump(mode="json")


@pytest.mark.parametrize("text", ["sep=;\nword1;word2;\ncat;tea;\n;;\n", '"cat","tea"\n', "Pairs\nw1 w2\ncat tea\n"])
def test_batch_reads_spreadsheet_files(model, run_cli, write_file, text):
    response = parse_json_output(run_cli("similarity", "m", "--batch", write_file(text), "--json"))
    assert response == model.similarity_batch([("cat", "tea")]).model_dump(mode="json")


def test_exclude_file_reads_word_column_of_csv(model, run_cli, write_file):
    path = write_file("word,count\ncat,3\ncafé,2\n", "words.csv")
    response = parse_json_output(run_cli("neighbours", "m", "tea", "--exclude-file", path, "--json"))
    assert response == model.neighbours("tea", exclude=["cat", "café"]).model_dump(mode="json")
