"""Describing, replicating and continuing a static text model."""

import io

import numpy as np
import pytest

import firth
from firth.catalog.redaction import redact_description
from tests.support.static_models import save_static_model
from tests.support.stores import replace_remote_file, rewrite_manifest
from tests.support.stores import replica_store as replica_store


@pytest.fixture
def static_model(tmp_path):
    save_static_model(tmp_path / "private", weights=True, mapping=True, max_length=77)
    return firth.open(firth.import_vectors(tmp_path / "private", "m").model)


def format_npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def test_description_has_truncation_and_revision_but_no_path(run_cli, static_model):
    origin = {"repository": "owner/name", "revision": "0123abc"}
    rewrite_manifest(static_model.version.directory, lambda fields: fields["provenance"]["options"].update(origin))
    assert "imported (static text)" in run_cli("models").stdout
    assert "texts are truncated at 77 tokens" in run_cli("show", "m").stdout
    served = redact_description(firth.describe("m"))
    assert served.options == {"format": "model2vec", **origin}
    assert served.static_text.max_length == 77
    assert "private" not in served.model_dump_json()


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("pieces.npy", lambda array: array * np.float32("nan")),
        ("pieces.npy", lambda array: array[:3]),
        ("pieces.npy", lambda array: array[:, :3]),
        ("pieces.mapping.npy", lambda array: array - 1),
        ("pieces.mapping.npy", lambda array: array[:-1]),
        ("pieces.mapping.npy", lambda array: array[:, None]),
        ("pieces.weights.npy", lambda array: array[:-1]),
        ("pieces.weights.npy", lambda array: array[:, None]),
        ("pieces.weights.npy", lambda array: array * np.float32("inf")),
        ("pieces.tokenizer.json", b'{"model": {}}'),
        ("pieces.tokenizer.json", b"\xff"),
    ],
)
def test_pull_rejects_invalid_piece_files(static_model, replica_store, tmp_path, name, damage):
    firth.push(tmp_path / "remote")
    content = (
        damage if isinstance(damage, bytes) else format_npy(damage(np.load(static_model.version.directory / name)))
    )
    replace_remote_file(tmp_path / "remote", name, content)
    assert "is damaged" in firth.pull(tmp_path / "remote", store=replica_store.root).failed["m@1"]
    assert replica_store.list_names() == []


def test_training_cannot_continue_a_static_model(run_cli, static_model, topic_corpus):
    result = run_cli("train", topic_corpus, "--from", "m", "--name", "continued")
    assert result.exit_code != 0
    assert "would discard its tokenizer" in result.stderr
