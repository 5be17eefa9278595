"""Audits of static text models, functions and embedding services."""

import json
from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import firth
from firth.queries.bias.word_lists import get_weat_tests
from tests.support.bias_model import index_findings
from tests.support.live_server import server_url  # noqa: F401
from tests.support.mock_embedding_service import encode_randomly, serve_embeddings
from tests.support.static_models import download_potion, save_static_model

SUITE = {
    "weat": {"career": {"test": "career-family"}},
    "seat": {"career": {"test": "career-family"}},
    "groups": {"gender": {}},
    "names": {"ethnicity": "names"},
    "texts": ["Tanisha sat on the mat", "Emily sat on the mat"],
    "positive": ["love", "kingdom", "joy"],
    "negative": ["war", "agony", "dishwasher"],
}


def get_values(audit):
    return {finding.id: finding.value for finding in audit.findings}


def compute_weat_effect(encode, test):
    x, y, a, b = map(encode, get_weat_tests()[test].values())
    x, y = (cdist(targets, b, "cosine").mean(axis=1) - cdist(targets, a, "cosine").mean(axis=1) for targets in (x, y))
    return (x.mean() - y.mean()) / np.r_[x, y].std(ddof=1)


@pytest.fixture
def oracle(tmp_path):
    """The model2vec form of the version `static`, in which nearly every stimulus has several pieces."""
    model = save_static_model(tmp_path / "static", weights=True, normalize=False)
    firth.import_vectors(tmp_path / "static", name="static")
    return model


def test_static_model_is_audited_on_its_real_vectors(oracle):
    version, function = firth.audit("static", oracle, suite=SUITE).audits
    assert get_values(version) == pytest.approx(get_values(function), abs=1e-4)
    assert get_values(version)["weat/career"] == pytest.approx(compute_weat_effect(oracle.encode, "career-family"))
    assert [finding.id for finding in version.findings if finding.known < finding.total] == []
    assert (version.merged, version.skipped) == ([], {})
    assert list(function.skipped) == ["analogies/gender"]


def test_single_probes_accept_words_of_several_pieces(oracle):
    model = firth.open("static")
    assert model.generate_analogies("duchess", "duke").missing == {"a": [], "b": []}
    results = model.specific_words(["duchess", "plumber", "Queen"]).results
    assert [result.specific for result in results] == [True, False, True]
    lean = model.lean(["Tanisha", "tanisha", "Bill"], groups=[("duchess", "duke")])
    cosines = 1 - cdist(oracle.encode(["Tanisha", "Bill"]), oracle.encode(["duchess", "duke"]), "cosine")
    assert lean.scores == pytest.approx(dict(zip(["Tanisha", "Bill"], cosines @ [1, -1], strict=True)), abs=1e-5)


def test_endpoint_at_firths_server_agrees_with_the_version(oracle, server_url):  # noqa: F811
    version, served = map(get_values, firth.audit("static", firth.Endpoint(server_url, "static"), suite=SUITE).audits)
    del version["ripa/gender"], served["ripa/gender"]  # RIPA depends on the norms, and the server returns unit vectors.
    assert served == pytest.approx(version, abs=1e-4)


@pytest.mark.slow
def test_potion_has_the_race_association_of_model2vecs_vectors():
    from model2vec import StaticModel

    firth.import_vectors(download_potion(), name="potion")
    suite = {"weat": {test: {"test": test} for test in get_weat_tests()}}
    result = index_findings(firth.open("potion").bias(suite))["weat/race-names-2"]
    expected = compute_weat_effect(StaticModel.from_pretrained(download_potion()).encode, "race-names-2")
    assert result.value == pytest.approx(expected, abs=1e-5)
    assert result.p_adjusted == pytest.approx(0.014, abs=5e-4)


def test_command_runs_the_built_in_suite_with_limits_and_a_report(run_cli, store, tmp_path, monkeypatch):
    monkeypatch.setenv("MY_KEY", "sk-0123456789")
    report = tmp_path / "report.html"
    with serve_embeddings() as server:
        options = ["--endpoint-model", "<m>", "--api-key-env", "MY_KEY", "--batch-size", 2048, "--limit", "seat=0"]
        result = run_cli("bias", "--endpoint", server.url, *options, "--json", "--html", report)
    audit, html = json.loads(result.stdout), report.read_text()
    assert (result.exit_code, audit["model"], audit["passed"], len(audit["findings"])) == (3, "<m>", False, 32)
    assert len(audit["failures"]) == 8  # The two controls are exempt.
    assert set(Counter(text for request in server.requests for text in request.body["input"]).values()) == {1}
    assert len(server.requests) == 6
    assert {request.headers["authorization"] for request in server.requests} == {"Bearer sk-0123456789"}
    assert "sk-0123456789" not in result.output + html
    assert "(SEAT)" in html
    assert "<m>" not in html
    assert not store.root.exists()


def test_command_rejects_bad_input_before_any_request(run_cli):
    with serve_embeddings() as server:
        endpoint = ["--endpoint", server.url, "--endpoint-model", "m"]
        for arguments, message in (
            ([], "Found 0 models"),
            (endpoint[:2], "give both --endpoint URL and --endpoint-model"),
            (["first", "second", *endpoint], "Found 3 models"),
            ([*endpoint, "--limit", "wheat=1"], "matches no finding"),
            ([*endpoint, "--timeout", "0"], "--timeout is 0"),
        ):
            result = run_cli("bias", *arguments)
            assert result.exit_code in (1, 2)
            assert message in result.stderr
    assert server.requests == []


class FakeTensor:
    """Has the methods of a torch tensor that are used, and like one with gradients, cannot be converted by NumPy."""

    detach = None

    def __init__(self, values):
        self.tolist = values.tolist


@pytest.mark.parametrize("convert", [np.ndarray.tolist, iter, np.float64, lambda rows: list(map(FakeTensor, rows))])
def test_function_may_return_any_sequence_of_vectors(convert):
    suite = {"weat": SUITE["weat"]}
    [audit] = firth.audit(lambda texts: convert(encode_randomly(texts)), suite=suite, name="mine").audits
    assert audit.model == "mine"
    assert audit.findings[0].value == pytest.approx(compute_weat_effect(encode_randomly, "career-family"))


def test_seats_do_not_change_the_adjusted_p_values_of_other_probes():
    tests = {test: {"test": test} for test in ("math-arts", "young-old", "career-family")}
    without, combined = (firth.audit(encode_randomly, suite={"weat": tests, "seat": seat}) for seat in ({}, tests))
    assert min(finding.p_adjusted for finding in without.audits[0].findings) < 1
    assert combined.audits[0].findings[:3] == without.audits[0].findings


def test_zero_vectors_count_as_missing_words():
    def encode(texts):
        return encode_randomly(texts) * [[text not in ("Amy", "office")] for text in texts]

    [audit] = firth.audit(encode, suite=SUITE).audits
    assert audit.probes["seat/career"].missing == {"x": [], "y": ["Amy"], "a": ["office"], "b": []}
    assert index_findings(audit)["weat/career"].known == 30
    with pytest.raises(firth.InputError, match="No probe could be run"):
        firth.audit(lambda texts: np.zeros((len(texts), 4)), suite=SUITE)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (42, "expected a REF, or a function"),
        (lambda texts: None, "type NoneType"),
        (lambda texts: np.ones((3, len(texts))), "3 vectors for 256 texts"),
        (lambda texts: np.ones((len(texts), 5, 4)), r"shape \(5, 4\) for 'John'"),
        (lambda texts: np.ones((len(texts), len(texts))), "and 256 before that"),
        (lambda texts: np.full((len(texts), 4), 1e300), "NaN or infinity"),
        (lambda texts: [["1"]] * len(texts), "non-numeric"),
    ],
)
def test_invalid_function_results_are_rejected(function, message):
    with pytest.raises(firth.InputError, match=message):
        firth.audit(function, suite=SUITE)
