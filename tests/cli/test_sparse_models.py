"""Evaluation and export of a model with sparse vectors."""

import pytest
from scipy.io import mmread
from scipy.sparse import load_npz

import firth
from tests.support.helpers import parse_json_output
from tests.support.sparse_models import WORDS, assert_approx_equal
from tests.support.sparse_models import sparse_and_dense as sparse_and_dense


def test_evaluation_matches_dense_and_training_scores(sparse_and_dense, run_cli, tmp_path):
    sparse, dense = sparse_and_dense
    triples = [WORDS[start : start + 3] for start in range(20)]
    # Every second analogy expects the second-best result, so the accuracy is 50%.
    analogies = [[*words, dense.analogy(*words, 2).results[index % 2].word] for index, words in enumerate(triples)]
    files = tmp_path / "analogies.txt", tmp_path / "pairs.txt"
    files[0].write_text("".join(" ".join(words) + "\n" for words in analogies))
    files[1].write_text("".join(f"{a} {b} {len(a + c)}\n" for a, b, c in triples) + "w1 lone 1\n")
    scores = sparse.evaluate(*files)
    assert_approx_equal(scores.model_dump(), dense.evaluate(*files).model_dump())
    assert scores.results[0].score == 50
    text = sparse.version.store_root.parent / "text"
    run_cli("train", text, "--name", "m", "--algo", "ppmi", "--min-count", 1, "--eval", files[0], "--eval", files[1])
    assert firth.describe("m").scores["mean"] == pytest.approx(scores.mean)


@pytest.mark.parametrize(("name", "read"), [("m.npz", load_npz), ("m.mtx", mmread), ("m.mtx.gz", mmread)])
def test_scipy_reads_sparse_export(sparse_and_dense, run_cli, tmp_path, name, read):
    model = sparse_and_dense[0]
    command = "export", "m", tmp_path / name, "--store", model.version.store_root
    files = parse_json_output(run_cli(*command, "--json"))
    assert read(files["file"]).toarray() == pytest.approx(sparse_and_dense[1].vectors)
    assert [(tmp_path / files[key]).read_text().split() for key in ("word_list", "column_list")] == [model.words] * 2
    assert run_cli(*command).exit_code == 0
    assert ".npz" in run_cli(*command, "--format", "glove").stderr
