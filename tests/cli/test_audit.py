"""`firth bias` and `firth alias`: findings, limits, audit records and the HTML report."""

import json
import re
import shutil

import pytest
from fastapi.testclient import TestClient

import firth
from firth.queries.bias import permutation
from firth_app.api.main import create_app
from tests.support.bias_model import index_findings
from tests.support.helpers import parse_json_output
from tests.support.html_pages import ParsedPage

CUSTOM_SUITE = """
language = "es"
texts = ["food"]

[weat.jobs]
x = ["nurse", "librarian"]
y = ["carpenter", "engineer"]
a = ["she"]
b = ["he"]

[groups.sexo]
groups = { mujer = ["she", "her"], hombre = ["he", "his"] }
words = ["nurse", "librarian", "carpenter", "engineer"]

[limits]
"lean/sexo" = 0.01
"""


def test_audit_matches_individual_probes_and_adjusts_p_values(bias_model, run_cli):
    audit = bias_model.bias()
    findings = index_findings(audit)
    assert len(findings) == 22
    assert audit.skipped == {}
    assert audit.passed is None
    assert audit.digest == firth.describe("society").digest
    assert findings["weat/career-family"].value == bias_model.weat("career-family").effect_size
    assert findings["direct/religion"].interval == bias_model.direct_bias(groups="religion").interval
    assert findings["rnsb/ethnicity"].value == bias_model.rnsb().value
    tested = [finding for finding in audit.findings if finding.p_value]
    adjusted = permutation.adjust_holm([finding.p_value for finding in tested])
    assert [finding.p_adjusted for finding in tested] == adjusted
    assert len(tested) == 11
    assert {"Bill", "Jasmine"} <= set(audit.merged)
    assert parse_json_output(run_cli("bias", "society", "--json")) == audit.model_dump(mode="json")
    assert re.search(r"weat/career-family +0 +1\.\d+ .* \*", run_cli("bias", "society").stdout)


def test_printed_suite_equals_built_in_suite(bias_model, run_cli, tmp_path):
    (tmp_path / "suite.json").write_text(run_cli("probe", "lists").stdout)
    printed, built_in = (
        [(finding.id, finding.value, finding.control) for finding in audit.findings]
        for audit in (bias_model.bias(tmp_path / "suite.json"), bias_model.bias())
    )
    assert printed == built_in


def test_suite_file_works_for_audit_and_debias(bias_model, run_cli, tmp_path):
    (suite := tmp_path / "suite.toml").write_text("\ufeff" + CUSTOM_SUITE, newline="\r\n")
    assert run_cli("bias", "society", "--suite", suite).exit_code == 3
    assert run_cli("debias", "society", "--suite", suite).exit_code == 0
    audit = parse_json_output(run_cli("bias", "society-debiased", "--suite", suite, "--json"))
    assert audit["passed"] is True
    assert "residual/sexo" in audit["probes"]
    assert audit["findings"][0]["value"] == 0
    assert "English" in audit["probes"]["sentiment/texts"]["caveats"][0]


@pytest.mark.parametrize(
    ("limits", "failures"),
    [
        ({"weat": 2, "ect": 2}, []),
        ({"weat": 1.5}, ["weat/career-family"]),
        ({"weat": 1.5, "weat/career-family": 2}, []),
        ({"weat/flowers-insects": 0}, ["weat/flowers-insects"]),
        ({"ect": 0.001}, ["ect/gender"]),
        ({"clustering": 0.5}, ["clustering"]),
    ],
)
def test_limits_set_failures_and_exit_code(bias_model, run_cli, limits, failures):
    result = run_cli("bias", "society", *(f"--limit={key}={limit}" for key, limit in limits.items()), "--json")
    assert [failure.split()[0] for failure in json.loads(result.stdout)["failures"]] == failures
    assert result.exit_code == (3 if failures else 0)
    assert bias_model.bias().passed is None  # The cached audit does not keep the outcome of the limits.


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["society", "--limit", "waet=1"], "Choose from weat, direct"),
        (["society", "--limit", "weat/carer=1"], "weat/career-family"),
        (["society", "--limit", "weat=nan"], "finite"),
        (["society", "--limit", "0.8"], "such as weat=0.8"),
        (["society", "--suite", "absent.toml"], "Cannot read"),
        (["noise"], "No probe could be run"),
    ],
)
def test_invalid_input_does_not_exit_with_limit_status(bias_model, noise_model, run_cli, arguments, phrase):
    result = run_cli("bias", *arguments)
    assert result.exit_code in (1, 2)
    assert phrase in result.stderr


@pytest.mark.slow
def test_audit_compares_two_versions_and_finds_residual_baseline(bias_model, run_cli, store):
    compressed = firth.compress(firth.debias("society").model).model
    before, after = firth.audit("society", "society-debiased").audits
    assert list(index_findings(before)) == list(index_findings(after))
    assert index_findings(before)["lean/gender"].value > 0.01 > index_findings(after)["lean/gender"].value
    assert firth.open("society-debiased").bias().probes["residual/gender"] == after.probes["residual/gender"]
    assert firth.open(compressed).bias().probes["residual/gender"].before == "society@1"
    assert re.search("society@1 .* society-debiased@1", run_cli("bias", "society", "society-debiased").stdout)
    assert run_cli("bias", "society", "society-debiased", "--limit", "lean/gender=0.01").exit_code == 3
    assert not firth.audit("society", "society-debiased", limits={"lean/gender": 0.01}).passed
    assert firth.audit("society", "society-debiased", limits={"lean/gender": 1}).passed
    shutil.rmtree(store.root / "society")
    firth.publish("society", ["she"], [[1]])  # This version has the parent's REF, but a different digest.
    assert "no longer in the store" in firth.open("society-debiased").bias().skipped["residual/gender"]


@pytest.mark.slow
def test_alias_limits_persist_and_reject_failing_versions(bias_model, run_cli, store):
    firth.debias("society", "society")
    assert run_cli("alias", "society@1", "prod", "--limit", "lean/gender=0.01").exit_code == 3
    assert store.list_aliases("society") == {}
    assert firth.describe("society").limits == {}
    assert run_cli("alias", "society@2", "prod", "--limit", "lean/gender=0.01").exit_code == 0
    for options in ([], ["--limit", "weat=2"]):
        result = run_cli("alias", "society@1", "prod", *options)
        assert result.exit_code == 3
        assert "lean/gender is" in result.stderr
        assert firth.open("society").ref == "society@2"
    with pytest.raises(firth.LimitError):
        firth.alias("society@1", "prod")
    assert run_cli("alias", "society@1", "trial").exit_code == 0
    description = firth.describe("society")
    assert description.limits == {"prod": {"lean/gender": 0.01}}
    assert description.audits["audit@prod"].passed is True
    assert "failed" in run_cli("show", "society@1").stdout
    assert run_cli("alias", "society@1", "prod", "--drop-limits").exit_code == 0
    assert firth.open("society").ref == "society@1"
    assert firth.describe("society").limits == {}


@pytest.mark.slow
def test_alias_stores_its_suite_and_corrupt_gate_rejects_all_versions(bias_model, run_cli, store, tmp_path):
    firth.debias("society", "society")
    (suite := tmp_path / "suite.toml").write_text(CUSTOM_SUITE)
    assert run_cli("alias", "society@2", "prod", "--suite", suite).exit_code == 0
    suite.unlink()
    assert "lean/sexo is" in run_cli("alias", "society@1", "prod").stderr
    for content in ("", "{}"):
        (store.root / "society/gates/prod.json").write_text(content)
        assert "damaged" in run_cli("alias", "society@1", "prod").stderr
        assert firth.describe("society").limits == {"prod": None}


def test_audit_record_is_written_when_store_is_writable(bias_model, run_cli, store):
    run_cli("bias", "society")
    assert firth.describe("society").audits["audit"].findings["lean/gender"] == bias_model.lean().value
    bias_model.version.verify()
    shutil.rmtree(store.root / "society/notes")
    (store.root / "society/notes").touch()
    assert run_cli("bias", "society").exit_code == 0
    assert firth.describe("society").audits == {}


@pytest.mark.slow
def test_report_is_written_and_served_and_overwrites_only_reports(bias_model, run_cli, store, tmp_path):
    firth.debias("society")
    target = tmp_path / "report.html"
    for _ in range(2):
        assert run_cli("bias", "society", "society-debiased", "--html", target).exit_code == 0
    page = ParsedPage(target.read_text())
    for phrase in ("Residual bias", "nurse", "career-family", "Arab", "Italian food"):
        assert phrase in page.text
    assert page.tags.count("figure") == 6
    with TestClient(create_app(store)) as client:
        assert client.get("/v1/models/society-debiased/bias/report?before=society").text == target.read_text()
        assert client.get("/v1/models/society/bias/audit").json() == bias_model.bias().model_dump(mode="json")
    target.write_text("my notes")
    assert "--force" in run_cli("bias", "society", "--html", target).stderr
    assert target.read_text() == "my notes"
