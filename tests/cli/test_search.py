"""The `search` and `duplicates` commands."""

import json

import pytest

import firth

RECORDS = [
    {"id": "a", "text": "king\x1b[2J\nqueen", "year": 1990, "tags": ["x", "y"]},
    {"id": "b", "text": "apple", "year": 2000},
    {"id": "c", "text": "apple apple", "year": 2010},
]


@pytest.fixture
def shop(royal_model):
    return firth.index(RECORDS, "shop", model=royal_model, field=["year", "tags"])


def test_search_prints_fields_and_escapes_control_characters(shop, run_cli):
    result = run_cli("search", "shop", "--id", "b", "--filter", '{"year": {"$lt": 2000}}')
    assert result.stdout.splitlines() == [
        " score  id  year  tags        text",
        f'{shop.search(id="b").results[1].score:.4f}  a   1990  ["x", "y"]  king\\x1b[2J queen',
    ]
    assert run_cli("search", "shop", "king", "--filter", '{"year": 1}').stderr == "No record matches.\n"
    assert "b  apple | 2000" in run_cli("documents", "shop").stdout


def test_json_and_batch_output_match_the_library(shop, run_cli, tmp_path):
    result = run_cli("search", "shop", "--vector", "0,0,1", "-k", 2, "--min-score", 0.5, "--json")
    assert json.loads(result.stdout) == shop.search(vector=[0, 0, 1], k=2, min_score=0.5).model_dump()
    (tmp_path / "queries.txt").write_text('king\n{"id": "b"}\n{"id": "absent"}\n')
    result = run_cli("search", "shop", "--batch", tmp_path / "queries.txt", "-k", 1, "--mode", "dense")
    assert [line.split("\t")[1] for line in result.stdout.splitlines()] == ["a", "c"]
    assert "no record 'absent'" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "exactly one of TEXT"),
        (["king", "--id", "a"], "exactly one of TEXT"),
        (["king", "--filter", "{year: 1}"], "not valid JSON"),
        (["king", "--filter", '{"year": {"$gt": 1}, "year": {"$lt": 5}}'], "same key twice"),
        (["king", "--filter", '{"yaer": 1}'], "Did you mean 'year'?"),
        (["king", "--filter", "[1]"], "filter"),
    ],
)
def test_invalid_search_is_reported(shop, run_cli, arguments, phrase):
    result = run_cli("search", "shop", *arguments)
    assert result.exit_code != 0
    assert phrase in result.stderr


def test_duplicates_prints_clusters_or_ids(shop, run_cli):
    result = run_cli("duplicates", "shop")
    assert result.stdout == "  keep  b  apple\n1.0000  c  apple apple\n"
    assert "1 of 3 records" in result.stderr
    assert run_cli("duplicates", "shop", "--ids").stdout == "c\n"
    assert run_cli("duplicates", "shop", "--ids", "--filter", '{"year": 2000}').stdout == ""
    assert json.loads(run_cli("duplicates", "shop", "--json").stdout) == shop.duplicates().model_dump()
