"""No HTTP response contains a version's file names, field names, word lists or audit records."""

import io
import json
import tarfile

import pytest

import firth
from firth.catalog.descriptions import ModelDescription
from firth_store.manifest import Provenance
from tests.support.bias_model import build_biased_vectors
from tests.support.helpers import make_topic_text


def get_without_private_data(client, path):
    response = client.get(f"/v1/models/{path}")
    assert response.status_code == 200, response.text
    assert "confidential" not in response.text.lower()
    return response


@pytest.mark.slow
def test_training_inputs_are_shown_locally_and_not_served(run_cli, client, tmp_path):
    lines = make_topic_text(300).splitlines()
    (corpus := tmp_path / "confidential-corpus.jsonl").write_text(
        "\n".join(json.dumps({"confidential_body": line, "confidential_id": index}) for index, line in enumerate(lines))
    )
    (stop_words := tmp_path / "stop.txt").write_text("confidentialword\n")
    (pairs := tmp_path / "confidential-pairs.txt").write_text("t1w1 t1w2 9\nt1w1 t2w2 1\nt3w1 t3w2 8\n")
    options = ["--text-field", "confidential_body", "--id-field", "confidential_id"]
    options += ["--stop-words", stop_words, "--eval", pairs]
    assert run_cli("train", corpus, "--name", "m", "--algo", "lsa", "--dim", 8, *options).exit_code == 0

    shown = run_cli("show", "m", "--json").stdout
    for suffix in ("-corpus", "_body", "_id", "word", "-pairs"):
        assert f"confidential{suffix}" in shown
    served, local = (
        ModelDescription.model_validate_json(get_without_private_data(client, "m").text),
        firth.describe("m"),
    )
    assert local.sources[0].sha256 not in served.model_dump_json()
    assert served.scores == {"evaluation 1": local.scores["confidential-pairs.txt"], "mean": local.scores["mean"]}
    assert local.options.keys() - served.options.keys() == {"text_field", "id_field", "stop_words"}
    assert local.tokenizer.keys() - served.tokenizer.keys() == {"stop_words"}


def test_archive_member_is_not_served(client, tmp_path):
    (vectors := tmp_path / "confidential-member.vec").write_text("2 2\na 1 0\nb 0 1\n")
    with tarfile.open(tmp_path / "confidential.tar", "w") as archive:
        archive.add(vectors, vectors.name)
    firth.import_vectors(tmp_path / "confidential.tar", "m")
    assert get_without_private_data(client, "m").json()["options"].keys() == {"format"}


def test_unlisted_options_and_evaluation_file_names_are_not_served(client, royal_model):
    for scores in (
        {"confidential-a": 10, "confidential-b": 30, "mean": 20},
        {"confidential-b": 32, "confidential-a": 14, "mean": 23},
    ):
        provenance = Provenance(
            algo="external", options={"confidential": 1, "dim": 3}, scores=scores, epoch_scores=[scores]
        )
        firth.publish("m", royal_model.words, royal_model.vectors, provenance=provenance)
    description = get_without_private_data(client, "m@1").json()
    assert description["options"] == {"dim": 3}
    assert description["epoch_scores"] == [{"evaluation 1": 10, "evaluation 2": 30, "mean": 20}]
    changes = get_without_private_data(client, "m@1/compare?with=m@2&bias=false").json()["scores"]
    assert {change["name"]: change["change"] for change in changes} == {"evaluation 1": 4, "evaluation 2": 2, "mean": 3}


def test_audit_records_and_limits_are_not_served(client, bias_model):
    firth.alias(
        "society@1",
        "prod",
        suite={"weat": {"confidential": {"test": "career-family"}}},
        limits={"weat/confidential": 9},
    )
    assert "weat/confidential" in firth.describe("society").audits["audit@prod"].findings
    description = get_without_private_data(client, "society").json()
    assert description["audits"] == description["limits"] == {}
    assert description["aliases"] == {"prod": 1}


def test_debiasing_lists_are_not_served_by_any_route(client):
    vectors = dict(list(build_biased_vectors().items())[:-2500])  # Most filler words would only slow the audits.
    firth.publish("m", list(vectors), list(vectors.values()))
    groups = {f"confidential-{word}": [word, *(f"confidential{word}{n}" for n in range(3))] for word in ("she", "he")}
    child = firth.debias("m", groups=groups, specific=["confidentialspecific"])
    local = child.after.probes["residual/confidential-she-confidential-he"]
    assert "confidentialshe0" in local.missing["groups.confidential-she"]

    for path in (child.model, f"{child.model}/bias/report", f"m/compare?with={child.model}"):
        get_without_private_data(client, path)
    served = get_without_private_data(client, f"{child.model}/bias/audit").json()["probes"]["residual/custom-1"]
    assert served["clustering"]["after"] == local.clustering.after
    assert served["used"] == {}

    # A client that guesses the groups' names does not get their words either.
    suite = {"groups": {"guess": {"groups": {name: words[:1] for name, words in groups.items()}}}}
    assert client.post(f"/v1/models/{child.model}/bias/audit", json=suite).json()["probes"]["residual/guess"] == served


@pytest.mark.slow
def test_descriptions_exclude_file_paths(run_cli, create_client, topic_corpus, tmp_path):
    (stop := tmp_path / "stop.txt").write_text("t0w0\n")
    (pairs := tmp_path / "pairs.txt").write_text("t1w1 t1w2 9\nt1w1 t2w2 1\nt3w1 t3w2 8\n")
    options = ["--dim", 8, "--epochs", 1, "--stop-words", stop, "--eval", pairs]
    assert run_cli("train", topic_corpus, "--name", "m", *options).exit_code == 0
    firth.open("m").export(tmp_path / "m.vec")
    with tarfile.open(tmp_path / "m.tar", "w") as archive:
        (member := archive.gettarinfo(tmp_path / "m.vec")).name = str(tmp_path / "m.vec")
        archive.addfile(member, io.BytesIO((tmp_path / "m.vec").read_bytes()))
    firth.import_vectors(tmp_path / "m.tar", "m")
    for ref in ("m@1", "m@2"):
        assert tmp_path.name not in create_client().get(f"/v1/models/{ref}").raise_for_status().text
