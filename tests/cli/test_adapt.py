"""`firth index --adapt`, with its real child process."""

import json
import sys

import pytest

import firth
from tests.support.topic_records import compute_topic_precision, import_topic_encoder, make_topic_records


@pytest.mark.slow
def test_adapt_reports_its_validation_without_loading_torch(tmp_path, run_cli):
    store = import_topic_encoder(tmp_path).version.store_root
    records, pairs = tmp_path / "records.jsonl", tmp_path / "pairs.csv"
    records.write_text("\n".join(map(json.dumps, make_topic_records())))
    pairs.write_text("query,id\nbam,3\n")
    had_torch = "torch" in sys.modules
    result = run_cli("index", records, "--model=encoder", "--name=shop", "--adapt", "--pairs", pairs, "--store", store)
    assert "the MRR of 32 held-out passages rose from" in result.stdout
    assert "--pairs is not used" in result.stderr
    assert compute_topic_precision(firth.open("shop", store)) > 0.5
    assert ("torch" in sys.modules) == had_torch
