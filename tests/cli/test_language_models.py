"""`firth fill`, `probability`, `perplexity` and `contexts`."""

import gzip
import json

import pytest

from tests.support.helpers import assert_rejected, parse_json_output
from tests.support.text_models import DRINKS_OPTIONS, DRINKS_TEXT, train_on_text
from tests.support.text_models import trigram_model as trigram_model


def test_fill_and_probability_print_words(trigram_model, run_cli):
    store_option = ("--store", trigram_model.version.store_root)
    output = run_cli("fill", "m", "late for ___", "class", "lunch", *store_option).stdout
    assert output.split()[1::2] == ["lunch", "class"]
    assert "qqq   (unknown)" in run_cli("probability", "m", "late qqq", *store_option).stdout


def test_contexts_prints_most_likely_context(run_cli, tmp_path):
    train_on_text(tmp_path, DRINKS_TEXT, algo="fasttext", buckets=1000, **DRINKS_OPTIONS | {"sample": 0})
    assert run_cli("contexts", "m", "cold", "-k", 1).stdout.split()[1] == "milk"


def test_nnlm_rejects_order_one(run_cli, store, topic_corpus):
    assert_rejected(run_cli("train", topic_corpus, "--name", "n", "--algo", "nnlm", "--order", 1), store, "2 or more")


def test_perplexity_of_files_matches_library(trigram_model, run_cli, tmp_path):
    store_option = ("--store", trigram_model.version.store_root)
    text = "She is late for tea. We wait.\n" * 1500  # longer than one request
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode()))
    (tmp_path / "b.jsonl").write_text(json.dumps({"id": "x", "text": text}))
    expected = trigram_model.probability(text).model_dump(exclude={"tokens"})
    for name in ("a.txt.gz", "b.jsonl"):
        result = run_cli("perplexity", "m", tmp_path / name, "--json", *store_option)
        assert parse_json_output(result) == pytest.approx(expected)
    assert "1,500 unknown (14.3%)" in run_cli("perplexity", "m", tmp_path / "b.jsonl", *store_option).stdout
