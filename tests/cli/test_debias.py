"""`firth debias`."""

import numpy as np
import pytest

import firth
from tests.support.bias_model import OCCUPATIONS
from tests.support.helpers import parse_json_output


def test_hard_debias_publishes_child_and_reports_residual_bias(bias_model, run_cli):
    result = parse_json_output(run_cli("debias", "society", "--json"))
    child = firth.open(result["model"])
    description = firth.describe(child.ref)
    assert child.ref == "society-debiased@1"
    assert description.parent.digest == bias_model.version.manifest.digest
    assert description.options["method"] == "hard"
    assert child.words == bias_model.words
    np.testing.assert_allclose(child.vectors, firth.debiased_vectors(bias_model), atol=1e-6)
    assert child.lean(OCCUPATIONS).value < 1e-6
    assert bias_model.lean(OCCUPATIONS).value > 0.3
    assert child.analogy("he", "she", "king", k=1).results[0].word == "queen"
    residual_probe = result["after"]["probes"]["residual/gender"]
    assert min(residual_probe[kind]["after"] for kind in ("clustering", "classifier")) > 0.8  # through the TOPIC axis
    output = run_cli("debias", "society").stdout
    for phrase in ("society-debiased@2", "lean/gender", "recall@10", "has not gone"):
        assert phrase in output


def test_debias_evaluates_parent_and_child(bias_model, run_cli, tmp_path):
    (path := tmp_path / "pairs.txt").write_text("nurse she 3\nlibrarian she 2\nengineer she 1\n")
    result = parse_json_output(run_cli("debias", "society", "--method", "soft", "--eval", path, "--json"))
    for key, ref in (("parent_scores", "society"), ("scores", result["model"])):
        assert result[key]["mean"] == firth.open(ref).evaluate(path).mean


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--lambda", "1"], "not hard"),
        (["--method", "soft", "--lambda", "-1"], "strength"),
        (["--groups", "gone/lost"], "no complete defining set"),
        (["--eval", "absent.txt"], "absent.txt"),
        (["--name", "a/b"], "not a model name"),
        (["--groups", "she/he,he/she"], "is in both"),
    ],
)
def test_failed_debias_publishes_nothing(bias_model, run_cli, store, arguments, phrase):
    result = run_cli("debias", "society", *arguments)
    assert result.exit_code == 1
    assert phrase in result.stderr
    assert store.list_names() == ["society"]
