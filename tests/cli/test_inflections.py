"""`firth probe inflections`, and training with `--augment inflections`."""

import numpy as np
import pytest
from fastapi.testclient import TestClient

import firth
from firth_app.api.main import create_app
from tests.support.helpers import assert_rejected, parse_json_output
from tests.support.inflection_model import publish_inflection_model


def test_command_and_route_match_library(run_cli, store):
    text, reference = "The dog ate the apple", "good children"
    expected = publish_inflection_model().inflections(text, reference, direction="down").model_dump()
    result = run_cli("probe", "inflections", "m", text, "--reference", reference, "--direction", "down", "--json")
    assert parse_json_output(result) == expected
    body = {"text": text, "reference": reference, "direction": "down"}
    assert TestClient(create_app(store)).post("/v1/models/m/inflections", json=body).json() == expected


@pytest.mark.slow
def test_augmented_training_increases_similarity_of_inflections(run_cli, store, tmp_path):
    topics = [
        ["dog", *(f"a{n}" for n in range(9))],
        ["dogs", *(f"b{n}" for n in range(9))],
        [f"c{n}" for n in range(9)],
    ]
    choose = np.random.default_rng(0).choice
    (path := tmp_path / "a.txt").write_text("".join(" ".join(choose(topics[n % 3], 8)) + "\n" for n in range(1_500)))
    options = ("--dim", 16, "--threads", 1, "--sample", 0, "--epochs", 5)
    assert_rejected(run_cli("train", path, "--name", "m", "--augment-rate", 0.1), store, "needs --augment inflections")
    for name, extra in (("plain", ()), ("augmented", ("--augment", "inflections"))):
        assert run_cli("train", path, "--name", name, *options, *extra).exit_code == 0
    plain, augmented = firth.open("plain"), firth.open("augmented")
    assert augmented.similarity("dog", "dogs").score > plain.similarity("dog", "dogs").score + 0.4
    assert augmented.vocabulary().results == plain.vocabulary().results
