"""`firth eval`."""

import pytest

from tests.support.helpers import parse_json_output
from tests.support.input_files import write_file as write_file
from tests.support.retrieval import EXPECTED_NDCG, publish_compass, write_dataset


def test_scores_and_coverage_match_manual_calculation(run_cli, royal_model, write_file):
    questions = ": one\nMan King Woman Queen\nman king woman apple\n: two\nman king woman empress\n"
    ratings = "king man 9\nking new_york 1\nking queen 5\nking unicorn 2\n"  # The cosines are 0.8, 0.6 and -0.28.
    paths = write_file(questions, "analogies.txt"), write_file(ratings, "pairs.txt")
    results = parse_json_output(run_cli("eval", "royal", *paths, "--json"))["results"]
    summary = [tuple(result[key] for key in ("kind", "score", "covered", "total", "coverage")) for result in results]
    assert summary == [("analogy", 50, 2, 3, 2 / 3), ("similarity", pytest.approx(50), 3, 4, 0.75)]
    assert results[0]["sections"]["two"] == {"score": None, "covered": 0, "total": 1}
    assert "similarity   50.0      3/4       75%" in run_cli("eval", "royal", *paths, "--sections").stdout


def test_retrieval_metrics_are_in_table_and_json(run_cli, store, tmp_path, monkeypatch):
    publish_compass(store.root)
    monkeypatch.chdir(write_dataset(tmp_path / "directions"))
    [result] = parse_json_output(run_cli("eval", "compass", ".", "--json"))["results"]
    assert (result["kind"], result["score"], result["mrr_at_10"]) == ("retrieval", pytest.approx(EXPECTED_NDCG), 50)
    # BM25 finds only d1, whose grade is 0, for q1, and the relevant document for q2 and q3.
    row = run_cli("eval", "compass", ".", "--mode", "lexical").stdout.splitlines()[1]
    assert row.split() == ["directions", "lexical", "66.7", "66.7", "66.7", "66.7", "3/3", "4"]


def test_two_collections_are_compared_on_a_directory(run_cli, store, tmp_path):
    publish_compass(store.root)
    dataset = write_dataset(tmp_path / "directions")
    run_cli("index", dataset / "corpus.jsonl", "--model", "compass", "--name", "places")
    (tmp_path / "ids.txt").write_text("d3\n")
    run_cli("index", "--from", "places", "--delete", tmp_path / "ids.txt")
    (dataset / "qrels.tsv").write_text("q2\td3\t1\nq2\td1\t0\n")
    [score] = parse_json_output(run_cli("compare", "places@1", "places@2", "--eval", dataset, "--json"))["scores"]
    assert score == {"name": "directions", "before": 100, "after": 0, "change": -100}


@pytest.mark.slow
@pytest.mark.parametrize("algo", ["tfidf", "lsa"])
def test_document_model_searches_own_documents_if_ids_match(run_cli, tmp_path, algo):
    dataset = write_dataset(tmp_path / "directions")
    options = ["--id-field", "_id", "--algo", algo, "--min-count", 1, *(["--dim", 2] if algo == "lsa" else [])]
    assert run_cli("train", dataset / "corpus.jsonl", "--name", "m", *options).exit_code == 0
    [result] = parse_json_output(run_cli("eval", "m", dataset, "--json"))["results"]
    assert result["searched"] == "version"
    if algo == "tfidf":
        assert result["score"] == pytest.approx(200 / 3)
    else:
        with (dataset / "corpus.jsonl").open("a") as file:
            file.write('{"_id": "d5", "text": "north"}\n')
        [result] = parse_json_output(run_cli("eval", "m", dataset, "--json"))["results"]
        assert (result["searched"], result["documents"]) == ("corpus", 5)
