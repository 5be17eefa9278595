"""Training document models from each corpus format, and the commands that query them."""

import json

import numpy as np
import pytest

import firth
from tests.support.document_models import SKY_DOCUMENTS, TITLES
from tests.support.helpers import assert_rejected, parse_json_output


@pytest.fixture
def train_documents(run_cli, tmp_path):
    """Return a function that runs `firth train` on the file `name`, after writing `content` to it unless None."""

    def train(content, *options, name="corpus.txt", algo="tfidf"):
        path = tmp_path / name
        if content is not None:
            path.write_text(content if isinstance(content, str) else "\n".join(content), newline="")
        options = ("--algo", algo, "--excerpt", 200, *options)
        return firth.open(parse_json_output(run_cli("train", path, "--name", "m", "--json", *options))["model"])

    return train


def get_excerpts(model):
    return {document.id: document.excerpt for document in model.documents().results}


def find_top_id(model, text):
    return model.similar_documents(text).results[0].id


def test_version_stores_no_document_text_by_default(run_cli, tmp_path):
    (path := tmp_path / "a.txt").write_text("the patient has gout\nthe doctor has none\n")
    for options in (["tfidf"], ["counts", "--context", "line", "--min-count", 1]):
        assert run_cli("train", path, "--name", "m", "--algo", *options).exit_code == 0
        assert not any(b"patient has" in file.read_bytes() for file in firth.open("m").version.directory.iterdir())


def test_bigram_that_occurs_once_is_not_a_phrase(train_documents):
    model = train_documents([*(f"new york w{index} x{index}" for index in range(5)), "red apple"], "--phrases")
    assert [word for word in model.words if "_" in word] == ["new_york"]
    assert find_top_id(model, "apple") == "6"


def test_many_files_are_recorded_as_one_source(train_documents, tmp_path, monkeypatch):
    monkeypatch.setattr("firth.corpus.files._MAX_LISTED_SOURCES", 3)
    (tmp_path / "all").mkdir()
    for number, text in enumerate(SKY_DOCUMENTS):
        (tmp_path / "all" / str(number)).write_text(text)
    [source] = train_documents(None, name="all").version.manifest.provenance.sources
    assert (source.name, source.size) == ("4 files", len("".join(SKY_DOCUMENTS)))


@pytest.mark.parametrize("algo", ["tfidf", "lsa", "doc2vec"])
def test_empty_and_rare_documents_do_not_shift_ids(train_documents, algo):
    texts = ["", "red apple red", None, "once only", "blue sky blue", "?!", "green grass\ngreen apple grass sky"]
    records = [json.dumps({"id": f"d{index}", "text": text}) for index, text in enumerate(texts)]
    model = train_documents(records, "--min-count", 2, name="a.jsonl", algo=algo)
    assert list(get_excerpts(model)) == [f"d{index}" for index in range(7)]
    assert [find_top_id(model, texts[index]) for index in (1, 4, 6)] == ["d1", "d4", "d6"]
    expected_ids = {"d4", "d6"} if algo == "doc2vec" else {"d6"}  # d4 shares no word with d1.
    assert {hit.id for hit in model.similar_documents(id="d1").results} == expected_ids
    with pytest.raises(firth.FirthError, match="'d3' has no vector"):
        model.similar_documents(id="d3")


@pytest.mark.parametrize(
    ("name", "content", "options", "ids"),
    [
        ("a.txt", "\ufeff\r\nred apple\r\n \r\n\r\nblue\u2028sky", (), ["2", "5"]),
        ("a.txt", "Red apple. Blue sky.", ("--contexts", "sentence"), ["1:1", "1:2"]),
        ("a.csv", "Fruit\nText;ID\nred apple; 007\n;\nblue sky;x/y\n", (), ["007", "x/y"]),
        ("a.csv", 'text\nred apple\n""\nblue sky\n', (), ["1", "3"]),
        ("a.jsonl", '{"text": "red apple"}\n\n{"other": 1}\n{"text": "blue sky"}', (), ["1", "3"]),
        ("a.jsonl", '{"id": 0, "text": "red apple"}\n{"id": 7.0, "text": ["blue", "sky"]}', (), ["0", "7"]),
        ("a.jsonl", '{"id": "a", "text": "red apple\\n\\nblue sky"}', ("--contexts", "line"), ["a:1", "a:3"]),
        (
            "a.jsonl",
            '{"a": {"b": 5}, "text": "red"}\n{"a": {"b": 4}, "text": "sky"}',
            ("--id-field", "a.b"),
            ["5", "4"],
        ),
    ],
)
def test_document_ids_follow_corpus_format(train_documents, name, content, options, ids):
    model = train_documents(content, *options, name=name)
    assert list(get_excerpts(model)) == [find_top_id(model, "red"), find_top_id(model, "sky")] == ids


def test_document_ids_of_parquet_file_and_directory(train_documents, tmp_path):
    import pyarrow
    from pyarrow import parquet

    parquet.write_table(pyarrow.table({"text": ["red apple", "sky"], "key": [2**60 + 1, 3]}), tmp_path / "a.parquet")
    model = train_documents(None, "--id-field", "key", name="a.parquet")
    assert get_excerpts(model) == {str(2**60 + 1): "red apple", "3": "sky"}
    (tmp_path / "all" / "b").mkdir(parents=True)
    for name, text in {"a.txt": "red\n\n  apple tree", "b/a.txt": "", "b/c.md": "blue sky"}.items():
        (tmp_path / "all" / name).write_text(text)
    model = train_documents(None, "--excerpt", 12, name="all")
    assert get_excerpts(model) == {"a.txt": "red apple…", "b/a.txt": "", "b/c.md": "blue sky"}
    model = train_documents(None, "--contexts", "line", "--excerpt", 0, name="all")
    assert get_excerpts(model) == {"a.txt:1": "", "a.txt:3": "", "b/c.md:1": ""}
    assert not any(b"blue sky" in file.read_bytes() for file in model.version.directory.iterdir())


@pytest.mark.parametrize(
    ("name", "content", "options", "phrase"),
    [
        ("a.csv", "id,text\n1,a b\n2,c\n1,d", (), "line 4: the id '1' is already that of document 1"),
        ("a.csv", "id,text\n1,a b\n,c", (), "line 3: found no 'id'"),
        ("a.jsonl", '{"text": "a b"}\n{"id": 1, "text": "c"}', (), "line 1: found no 'id'"),
        ("a.jsonl", '{"id": [1], "text": "a b"}', (), "the id is a list"),
        ("a.csv", "id,text\n1,a b\n2,c", ("--id-field", "key"), "found no 'key'"),
        ("a.txt", "a b\nc", ("--id-field", "key"), "would be read as plain text"),
        ("a.txt", "a b c", (), "one document"),
        ("a.txt", "a b\nb a", (), "--weights count"),
        ("a.txt", "a b\nc", ("--dim", 5), "--dim does not apply"),
    ],
)
def test_invalid_corpus_is_rejected(run_cli, store, tmp_path, name, content, options, phrase):
    (tmp_path / name).write_text(content)
    assert_rejected(run_cli("train", tmp_path / name, "--name", "m", "--algo", "tfidf", *options), store, phrase)


def test_document_commands_match_library(train_documents, run_cli):
    expected = train_documents(SKY_DOCUMENTS).similar_documents("Blue sky", 2).model_dump()
    assert parse_json_output(run_cli("similar", "m", "Blue sky", "-k", 2, "--json")) == expected
    assert run_cli("similar", "m", "--id", 1, "-k", 1).stdout.split()[1:] == ["3", "sun", "sky", "bright"]
    assert run_cli("documents", "m", "--offset", 3).stdout == f"4  {SKY_DOCUMENTS[3]}\n"


@pytest.mark.parametrize("algo", ["tfidf", "lsa"])
def test_similar_reports_empty_result(train_documents, run_cli, algo):
    train_documents(["cat dog", "cat fish", "stock bond", "bond yield", "rain snow"], algo=algo)
    assert "No document matches" in run_cli("similar", "m", "--id", 5).stderr


@pytest.mark.parametrize(("algo", "array_name"), [("tfidf", "idf"), ("lsa", "singular-values"), ("doc2vec", "output")])
def test_replica_matches_original_and_corruption_is_detected(train_documents, run_cli, tmp_path, algo, array_name):
    model, copy = train_documents(TITLES, algo=algo), tmp_path / "copy"
    assert run_cli("push", tmp_path / "remote").exit_code == 0
    assert run_cli("pull", tmp_path / "remote", "--store", copy).exit_code == 0
    pulled = firth.open("m", copy)
    assert pulled.similar_documents("user time") == model.similar_documents("user time")
    (path := pulled.version.directory / f"{array_name}.npy").chmod(0o644)
    np.save(path, np.load(path) * np.nan)
    with pytest.raises(firth.FirthError, match=f"{array_name}.npy has a value that is out of range"):
        firth.open("m", copy).embeddings.algorithm.check_files()
