"""Models trained on token lists find each token exactly as it was written."""

import pytest
from fastapi.testclient import TestClient

import firth
from firth_app.api.main import create_app
from tests.support.corpora import BASKETS, format_json_lines
from tests.support.helpers import parse_json_output


@pytest.mark.slow
def test_published_model_finds_tokens_as_written(run_cli, tmp_path):
    (path := tmp_path / "a.jsonl").write_text(format_json_lines(BASKETS * 10))
    tokens = {token for basket in BASKETS for token in basket}
    for parent_flags in ("--dim", 4), ("--from", "m"):
        model = firth.open(
            parse_json_output(run_cli("train", path, "--name", "m", "--epochs", 1, "--json", *parent_flags))["model"]
        )
        assert set(model.words) == tokens
        assert model.text_vector("AB-1/X").vector != model.text_vector("AB-1/x").vector
    with TestClient(create_app()) as client:
        for token in tokens:
            for response in (
                client.get("/v1/models/m/neighbours", params={"word": token}).json(),
                parse_json_output(run_cli("neighbours", "m", token, "--json")),
            ):
                assert {hit["word"] for hit in response["results"]} == tokens - {token}


def test_language_model_scores_tokens_that_contain_spaces(run_cli, tmp_path):
    (path := tmp_path / "a.jsonl").write_text(format_json_lines([BASKETS[0]] * 10))
    assert run_cli("train", path, "--name", "m", "--algo", "ngram").exit_code == 0
    assert "30, of which 0 unknown" in run_cli("perplexity", "m", path).stdout


@pytest.mark.parametrize(
    ("options", "tokens"), [([], ["AB-1/X", "Tea Pots 2"]), (["--stem", "en"], ["AB-1/X", "Kettles"])]
)
def test_queries_find_list_tokens_of_a_mixed_corpus(run_cli, tmp_path, options, tokens):
    (tmp_path / "a.jsonl").write_text(format_json_lines([tokens, "green tea pots are sold"]))
    result = run_cli("train", tmp_path / "a.jsonl", "--name", "m", "--min-count", 1, "--dim", 4, *options)
    assert result.exit_code == 0, result.output
    model = firth.open("m")
    for token in tokens:
        assert model.text_vector(token, "mean").vector == pytest.approx(model.vector(token).vector)
