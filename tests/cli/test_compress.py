"""The sizes, recall and scores that `firth compress` reports."""

import numpy as np
import pytest

import firth
from tests.support.helpers import parse_json_output
from tests.support.large_model import find_true_neighbours
from tests.support.large_model import large_model as large_model
from tests.support.large_model import large_store as large_store


@pytest.mark.slow
def test_compress_reports_size_recall_and_scores(run_cli, large_model, large_store, tmp_path):
    lines = [f"w0 w{row} {large_model.similarity('w0', f'w{row}').score}\n" for row in range(1, 200)]
    (pairs := tmp_path / "pairs.txt").write_text("".join(lines))
    command = ["compress", "large", "--store", large_store, "--eval", pairs, "--json"]
    quantised = parse_json_output(run_cli(*command))
    reduced = parse_json_output(run_cli(*command, "--words", 3000, "--dim", 12, "--precision", "float16"))
    assert quantised["model"] == "large-compressed@1"
    assert reduced["model"] == "large-compressed@2"
    assert reduced["parent"] == "large@1"
    assert reduced["size"] < quantised["size"] < 0.4 * quantised["parent_size"]
    assert reduced["scores"]["mean"] < 90
    assert 99.9 < quantised["scores"]["mean"] < quantised["parent_scores"]["mean"]
    assert quantised["recall"] > 0.97

    child, overlaps = firth.open(reduced["model"], large_store), []
    for row, word in enumerate(child.words[:300]):
        expected = dict(find_true_neighbours(large_model, large_model.vectors[row], 10, {word}, slice(3000)))
        overlaps.append(sum(hit.word in expected for hit in child.neighbours(word).results))
    assert reduced["recall"] == pytest.approx(np.mean(overlaps) / 10, abs=0.04)
    assert firth.describe(child.ref, large_store).parent.digest == large_model.version.manifest.digest
    errors = np.abs(firth.open(quantised["model"], large_store).vectors - large_model.vectors)
    assert (errors <= np.abs(large_model.vectors).max(axis=1, keepdims=True) / 253).all()
