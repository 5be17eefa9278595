"""A sense's `share` is relative to all occurrences of its word, including senses outside the vocabulary."""

import pytest

import firth
from firth.algorithms.sense2vec import WORD_TOTALS_ARRAY
from firth_store.draft import Draft
from tests.support.helpers import parse_json_output
from tests.support.text_models import assert_corruption_detected, train_on_text
from tests.support.training import interrupt_training as interrupt_training

TEXT = "the|DET duck|NOUN\n" * 5 + "the|DET duck|VERB\n" * 4 + "the|DET duck|PROPN\n" * 3 + "the|DET pond|NOUN\n"
OPTIONS = {"algo": "sense2vec", "dim": 4, "epochs": 1}


def get_shares(model):
    response = model.senses("duck")
    return {sense.sense: sense.share for sense in response.results}, response.total_count


@pytest.mark.parametrize("limit", [{"min_count": 5}, {"min_count": 1, "max_vocab": 2}], ids=str)
def test_dropped_senses_count_towards_the_total(tmp_path, run_cli, limit):
    model = train_on_text(tmp_path, TEXT, **OPTIONS, **limit)
    assert get_shares(model) == ({"NOUN": 5 / 12}, 12)
    lines = run_cli("senses", "m", "duck", "--store", tmp_path / "store").stdout.splitlines()
    assert lines == ["5  41.7%  duck|NOUN", "7  58.3%  (senses outside the vocabulary)"]
    assert_corruption_detected(model, WORD_TOTALS_ARRAY, lambda totals: totals // 4)


def test_a_derived_version_keeps_the_totals(tmp_path):
    store_root = train_on_text(tmp_path, TEXT, **OPTIONS, min_count=4).version.store_root
    compressed = firth.open(firth.compress("m", store=store_root).model, store_root)
    assert get_shares(compressed) == ({"NOUN": 5 / 12, "VERB": 4 / 12}, 12)


def test_a_resumed_run_keeps_the_totals(tmp_path, run_cli, interrupt_training):
    (path := tmp_path / "tagged.txt").write_text(TEXT)
    interrupt_training(1, path, "--name", "m", "--algo", "sense2vec", "--dim", 4, "--min-count", 5, "--threads", 1)
    path.unlink()
    resumed = firth.open(parse_json_output(run_cli("train", "--name", "m", "--resume", "--json"))["model"])
    assert resumed.senses("duck").total_count == 12


def test_a_version_without_totals_has_shares_only_if_no_token_was_dropped(tmp_path, run_cli, monkeypatch):
    add_array = Draft.add_array

    def skip_totals(draft, name, *arguments, **options):
        if name != WORD_TOTALS_ARRAY:
            add_array(draft, name, *arguments, **options)

    monkeypatch.setattr(Draft, "add_array", skip_totals)
    complete = train_on_text(tmp_path, TEXT, **OPTIONS, min_count=1)
    assert get_shares(complete) == ({"NOUN": 5 / 12, "VERB": 4 / 12, "PROPN": 3 / 12}, 12)
    assert get_shares(train_on_text(tmp_path, TEXT, **OPTIONS, min_count=5)) == ({"NOUN": None}, None)
    result = run_cli("senses", "m", "duck", "--store", tmp_path / "store")
    assert result.stdout == "5  duck|NOUN\n"
    assert "Retrain" in result.stderr
