"""An intact index that FAISS cannot read falls back to the exact scan. A checksum mismatch is an error."""

import shutil

import faiss
import pytest
from fastapi.testclient import TestClient

import firth
from firth.operations.publisher import publish_draft
from firth_app.api.main import create_app
from firth_store.manifest import Provenance
from tests.support.paths import FIXTURE_STORES
from tests.support.stores import overwrite_file, rewrite_manifest


@pytest.fixture
def ivf_model(store):
    """A version with an approximate index."""
    shutil.copytree(FIXTURE_STORES / "format-1-imported/clustered", store.root / "m")
    return firth.open("m")


@pytest.fixture
def int8_ivf_model(store, ivf_model):
    """An int8 version with an approximate index, which `compress` builds only for larger vocabularies."""
    with store.create_draft() as draft:
        draft.add_matrix("vectors", [ivf_model.vectors], "int8")
        words = [word.encode() for word in ivf_model.words]
        options = {"counts": None, "tokenizer": firth.Tokenizer(), "provenance": Provenance(algo="external")}
        return publish_draft(store, draft, "compressed", words, index="approximate", **options)


@pytest.fixture
def incompatible_faiss(monkeypatch):
    def reject_index(*_):
        raise RuntimeError("Index type not recognized")

    monkeypatch.setattr(faiss, "read_index", reject_index)


@pytest.mark.parametrize("fixture", ["ivf_model", "int8_ivf_model", "noise_model"])
def test_unreadable_index_falls_back_to_scan_and_warns_once(request, incompatible_faiss, caplog, fixture):
    model = request.getfixturevalue(fixture)
    word = model.words[0]
    response = model.neighbours(word)
    assert response.exact
    assert response == model.neighbours(word, exact=True)
    assert all(item.answer.exact for item in model.neighbours_batch(model.words[:70]).items)
    [record] = [record for record in caplog.records if record.levelname == "WARNING"]
    assert "exact scan" in record.getMessage()


def test_version_with_unreadable_index_is_served_verified_and_pulled(
    run_cli, store, ivf_model, incompatible_faiss, tmp_path
):
    with TestClient(create_app(store), base_url="http://localhost") as client:
        response = client.get("/v1/models/m/neighbours", params={"word": ivf_model.words[0]})
    assert response.status_code == 200
    assert response.json()["exact"]
    result = run_cli("verify")
    assert result.exit_code == 0
    assert result.stdout == "m@1 is whole\n"
    firth.push(tmp_path / "remote")
    assert firth.pull(tmp_path / "remote", trust_index=True, store=tmp_path / "replica").copied == ["m@1"]
    assert firth.open("m", tmp_path / "replica").neighbours(ivf_model.words[0]).exact


def test_unknown_index_kind_falls_back_to_scan(ivf_model):
    assert not ivf_model.neighbours(ivf_model.words[0]).exact
    rewrite_manifest(ivf_model.version.directory, lambda fields: fields["index"].update(kind="HNSW32"))
    assert firth.open("m").neighbours(ivf_model.words[0]).exact


def test_checksum_mismatch_raises_damaged_version_error(ivf_model):
    path = ivf_model.version.directory / "index.faiss"
    overwrite_file(path, b"junk" + path.read_bytes()[4:])
    with pytest.raises(firth.DamagedVersionError, match=r"index\.faiss does not match its checksum"):
        firth.open("m").neighbours(ivf_model.words[0])
