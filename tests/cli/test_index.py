"""`firth index` on files."""

import gzip
import json

import pytest
from click.testing import CliRunner

import firth
from firth_app.cli.main import main
from tests.support.helpers import assert_rejected, parse_json_output
from tests.support.record_collections import import_encoder, read_records

RECORDS = [{"id": "007", "text": "the café", "year": 1990}, {"id": "7", "text": "a dog, a cat", "year": 2001}]
EXPECTED = {record["id"]: {"text": record["text"], "year": record["year"]} for record in RECORDS}
JSON_LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
CSV = 'ID,Text,Year,Cost\n007,the café,1990,1\n7,"a dog, a cat",2001,2\n'
OPTIONS = ("--model", "encoder", "--name", "shop")


@pytest.fixture(autouse=True)
def encoder(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return import_encoder(store.root, tmp_path / "encoder")


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.jsonl", JSON_LINES.encode(), []),
        ("a.jsonl.gz", gzip.compress(JSON_LINES.encode()), []),
        ("unnamed", json.dumps(RECORDS, indent=2).encode(), []),
        ("a.csv", f"Products\n\n{CSV},,,\n".replace("\n", "\r\n").encode("utf-16"), []),
        ("a.txt", CSV.encode("cp1252"), ["--encoding", "cp1252"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_formats_give_the_same_records(run_cli, tmp_path, name, content, options):
    (tmp_path / name).write_bytes(content)
    report = parse_json_output(run_cli("index", name, *OPTIONS, "--field", "year", "--json", *options))
    assert report["fields"] == {"id": "id", "text": "text", "year": "number"}
    assert read_records(firth.open("shop")) == EXPECTED


def test_reads_own_vectors_from_parquet_and_csv(run_cli, tmp_path):
    pyarrow, parquet = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    parquet.write_table(pyarrow.table({"id": [1, 2], "v": [[1.0, 0], [0, 1]], "cost": [1, 2]}), "a.parquet")
    (tmp_path / "b.csv").write_text('id,v\n2,"[0, 2]"\n3,"[3, 4]"\n')
    assert "not stored: 'cost'" in run_cli("index", "a.parquet", "--vector-field", "v", "--name", "shop").stderr
    assert "1 added, 0 changed, 1 unchanged" in run_cli("index", "b.csv", "--from", "shop").stdout
    assert [hit.id for hit in firth.open("shop").search(id=2).results] == ["3", "1"]


def test_plain_text_gets_line_numbers_or_paths(run_cli, tmp_path):
    assert CliRunner().invoke(main, ["index", "-", *OPTIONS], "the king\n\na dog\n").exit_code == 0
    assert read_records(firth.open("shop")) == {"1": {"text": "the king"}, "3": {"text": "a dog"}}
    (tmp_path / "docs/sub").mkdir(parents=True)
    (tmp_path / "docs/a.txt").write_text("the king\nsat\n")
    (tmp_path / "docs/sub/b.md").write_text("a dog")
    assert run_cli("index", "docs", *OPTIONS).exit_code == 0
    assert read_records(firth.open("shop")) == {"a.txt": {"text": "the king\nsat"}, "sub/b.md": {"text": "a dog"}}
    assert "found no id" in run_cli("index", "docs/a.txt", "--from", "shop").stderr


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ids.txt", "\ufeff007\r\n\r\n 8 \r\n"),
        ("ids.csv", '"007"\n8\n'),
        ("ids.csv", "reason;ID\nold;007\nold;8\n"),
        ("ids.json", '["007", 8]'),
        ("ids.jsonl", '{"id": "007"}\n{"id": 8}\n'),
    ],
)
def test_deletes_the_ids_in_a_file(run_cli, tmp_path, name, content):
    firth.index(RECORDS, "shop", model="encoder")
    (tmp_path / name).write_text(content, newline="")
    output = run_cli("index", "--from", "shop", "--delete", name).stdout
    assert "shop@2: 1 record; 0 added, 0 changed, 0 unchanged, 1 removed since shop@1" in output
    assert "1 of the ids to delete were not in shop@1: '8'" in output
    assert list(read_records(firth.open("shop"))) == ["7"]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", f"{CSV}007,cat,1,1\n", [], "a.csv, line 4: the id '007' is a duplicate of the one at a.csv, line 2"),
        ("a.csv", f"{CSV},cat,1,1\n", [], "a.csv, line 4: found no id"),
        ("a.csv", "id,title\n1,cat\n", [], "found 'id', 'title'. Set --text-field"),
        ("a.csv", "id,text,id\n1,cat,2\n", [], "two columns named 'id'"),
        ("a.csv", CSV, ["--field", "yaer"], "No record has the field 'yaer'"),
        ("a.jsonl", JSON_LINES + '{"id": 9, "text": "a", "year": "new"}', ["--field", "year"], "a.jsonl: "),
        ("a.jsonl", "", [], "a.jsonl has no records"),
        ("a.txt", "the king\n", ["--id-field", "sku"], "would be read as plain text"),
    ],
)
def test_errors_name_the_file_and_record(run_cli, store, tmp_path, name, content, options, message):
    (tmp_path / name).write_text(content)
    assert_rejected(run_cli("index", name, *OPTIONS, *options), store, message, names=["encoder"])


def test_lists_and_shows_a_collection(run_cli):
    firth.index(RECORDS, "shop", model="encoder", field="year")
    assert "2 records" in run_cli("models").stdout
    output = run_cli("show", "shop").stdout
    for phrase in "2 records x 16", "is shared with other versions", "encoder@1", "year (number)":
        assert phrase in output
