"""Retrieval metrics, BEIR-style directories, and `Model.evaluate` on them."""

import gzip
import json
import tempfile
from math import log2

import pytest

import firth
from firth.evaluation.beir import read_retrieval_dataset
from firth.evaluation.qrels import read_qrels
from firth.evaluation.ranking_metrics import compute_ndcg, compute_recall, compute_reciprocal_rank
from tests.support.retrieval import CORPUS, EXPECTED_NDCG, QRELS, publish_compass, write_dataset

GRADES = {"a": 2, "b": 1, "c": 1, "zero": 0, "spam": -1}
JUDGEMENTS = {"1": {"d1": 2, "d2": 0}, "2": {"d1": -1}}


@pytest.fixture
def compass(tmp_path):
    return publish_compass(tmp_path / "store")


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "directions")


def test_metrics_match_manual_calculation():
    ranking = ["spam", "b", "zero", "a", "unjudged"]
    assert compute_ndcg(ranking, GRADES, 10) == pytest.approx((1 / log2(3) + 2 / log2(5)) / (2 + 1 / log2(3) + 1 / 2))
    assert compute_ndcg(ranking, GRADES, 2) == pytest.approx((1 / log2(3)) / (2 + 1 / log2(3)))
    assert [compute_recall(ranking, GRADES, k) for k in (1, 2, 10)] == [0, 1 / 3, 2 / 3]
    assert [compute_reciprocal_rank(ranking, GRADES, k) for k in (1, 2, 10)] == [0, 1 / 2, 1 / 2]


@pytest.mark.parametrize("metric", [compute_ndcg, compute_recall, compute_reciprocal_rank])
def test_metrics_are_one_for_ideal_ranking_and_zero_without_relevant_results(metric):
    assert metric(["a", "c", "b", "spam"], GRADES, 10) == 1
    assert metric([], GRADES, 10) == 0
    assert metric(["zero", "spam"], {"zero": 0, "spam": -1}, 10) == 0


@pytest.mark.parametrize(
    "text",
    [
        "query-id\tcorpus-id\tscore\n1\td1\t2\n1\td2\t0\n2\td1\t-1\n",
        "1\td1\t2\n1\td2\t0\n2\td1\t-1\n1\td1\t2",
        "1 0 d1 2\n1 Q0 d2  0\n2 4.5 d1 -1\n",
        "\ufeffJudgements\r\n\r\nScore;Doc ID;QID\r\n2,0;d1;1\r\n0;d2;1\r\n;;\r\n-1;d1;2\r\n",
        ",query_id,doc_id,relevance,note\n0,1,d1,2,\n1,1,d2,0,off topic\n2,2,d1,-1,\n",
    ],
)
def test_qrels_layouts_give_same_judgements(tmp_path, text):
    (tmp_path / "qrels").write_bytes(text.encode())
    assert read_qrels(tmp_path / "qrels")[0] == JUDGEMENTS


def test_pairs_without_grades_are_relevant(tmp_path):
    (tmp_path / "qrels").write_text("query-id,corpus-id\n1,d1\n1,d2\n")
    assert read_qrels(tmp_path / "qrels")[0] == {"1": {"d1": 1, "d2": 1}}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no data"),
        ("query-id\tcorpus-id\tscore\n", "no judgements"),
        ("1\td1\t1\n1\td2\tyes\n1\td3\t1\n", "line 2"),
        ("1\td1\t1\n1\td2\t1\n1\td3\n", "line 3"),
        ("1\td1\t1\n1\td1\t2\n", "grade 2, and 1 on an earlier line"),
        ("1 Q0 d1 1 0.9 run\n1 Q0 d2 2 0.8 run\n", "Expected the columns"),
    ],
)
def test_malformed_qrels_are_rejected(tmp_path, text, message):
    (tmp_path / "qrels").write_text(text)
    with pytest.raises(firth.InputError, match=message):
        read_qrels(tmp_path / "qrels")


def test_splits_and_compressed_files(dataset):
    (dataset / "qrels").mkdir()
    (dataset / "qrels.tsv").rename(dataset / "qrels" / "test.tsv")
    (dataset / "qrels" / "dev.tsv.gz").write_bytes(gzip.compress(b"q2\td1\t1\nabsent\td1\t1\n"))
    assert list(read_retrieval_dataset(dataset).queries) == ["q1", "q2", "q3"]
    assert read_retrieval_dataset(dataset, "dev").qrels == {"q2": {"d1": 1}}
    with pytest.raises(firth.InputError, match="Set `split` to one of 'dev', 'test'"):
        read_retrieval_dataset(dataset, "train")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("queries.jsonl", None, "has no queries.jsonl"),
        ("qrels.tsv", None, "no relevance judgements"),
        ("corpus.jsonl", None, "has no corpus.jsonl"),
        ("qrels.txt", QRELS, "both qrels.tsv and qrels.txt"),
        ("qrels.tsv", "d1\tq1\t1\n", "first column must hold the queries' ids"),
        ("qrels.tsv", "q1\tother\t1\n", "corpus.jsonl lacks 1 of the 1 documents"),
        ("queries.jsonl", '{"_id": "q1", "query": "north"}', 'line 1: expected an object with "_id" and "text"'),
        ("queries.jsonl", '{"_id": "q1", "text": 7}', "expected a string"),
        ("corpus.jsonl", '{"_id": 1, "text": "east"}\n' * 2, "line 2: the id '1' is also on line 1"),
    ],
)
def test_invalid_directory_is_rejected(compass, dataset, name, content, message):
    if content is None:
        (dataset / name).unlink()
    else:
        (dataset / name).write_text(content)
    with pytest.raises(firth.InputError, match=message):
        compass.evaluate(dataset)


def test_plain_model_indexes_corpus_in_temporary_store(compass, dataset, tmp_path, monkeypatch):
    (temporary_directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    [result] = compass.evaluate(dataset).results
    assert result.score == result.ndcg_at_10 == pytest.approx(EXPECTED_NDCG)
    assert (result.recall_at_10, result.mrr_at_10) == pytest.approx((200 / 3, 50))
    assert (result.covered, result.total, result.mode, result.searched) == (2, 3, "dense", "corpus")
    assert not list(temporary_directory.iterdir())
    assert not (tmp_path / "store" / "corpus").exists()


def test_collection_searches_own_live_records_and_reports_missing_ids(compass, dataset, caplog):
    (dataset / "corpus.jsonl").unlink()
    collection = firth.index(CORPUS, "places", model=compass, text_field=["title", "text"])
    [result] = collection.evaluate(dataset, mode="dense").results
    assert (result.score, result.searched) == (pytest.approx(EXPECTED_NDCG), "version")
    [result] = collection.evaluate(dataset).results
    assert (result.mode, result.covered) == ("hybrid", 3)  # BM25 finds the word that has no vector.
    [result] = firth.index(parent=collection, delete=["d2"]).evaluate(dataset, mode="dense").results
    assert (result.missing_ids, result.documents, result.recall_at_10) == (["d2"], 3, pytest.approx(50))
    assert "places@2 lacks 1 of the 4 documents" in caplog.text


def test_recall_at_100_counts_results_after_the_tenth(compass, dataset):
    records = [{"id": f"n{index}", "text": "north"} for index in range(10)] + [{"id": "d2", "text": "northeast"}]
    (dataset / "qrels.tsv").write_text("q1\td2\t1\n")
    [result] = firth.index(records, "places", model=compass).evaluate(dataset, mode="dense").results
    assert (result.score, result.mrr_at_10, result.recall_at_10, result.recall_at_100) == (0, 0, 0, 100)


def test_result_with_query_id_is_omitted_only_on_request(compass, dataset):
    (dataset / "queries.jsonl").write_text(json.dumps({"_id": "d1", "text": "north"}))
    (dataset / "qrels.tsv").write_text("d1\td2\t1\n")
    assert compass.evaluate(dataset).results[0].mrr_at_10 == 50
    assert compass.evaluate(dataset, ignore_identical_ids=True).results[0].mrr_at_10 == 100


def test_inapplicable_options_are_rejected(compass, dataset):
    with pytest.raises(firth.InputError, match="`mode` applies only"):
        compass.evaluate(dataset / "qrels.tsv", mode="dense")
    with pytest.raises(firth.InputError, match="`weighting` does not apply"):
        compass.evaluate(dataset, weighting="sif")
    with pytest.raises(firth.InputError, match="`split` is 'dev'"):
        compass.evaluate(dataset, split="dev")
