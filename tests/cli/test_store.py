"""`firth alias`, `firth models` and `firth verify`, and continued training from a released store."""

import json
import shutil

import pytest

import firth
from tests.support.helpers import parse_json_output
from tests.support.paths import FIXTURE_STORES
from tests.support.stores import overwrite_file, publish_version


def test_bare_name_resolves_to_latest_until_prod_exists(run_cli):
    assert [publish_version().ref, publish_version().ref] == ["m@1", "m@2"]
    assert firth.open("m").ref == "m@2"
    assert parse_json_output(run_cli("alias", "m@1", "prod", "--json")) == {
        "model": "m@1",
        "alias": "prod",
        "limits": {},
        "unchecked": [],
    }
    publish_version()
    assert [firth.open(ref).ref for ref in ("m", "m@prod", "m@latest", "m@2")] == ["m@1", "m@1", "m@3", "m@2"]
    summaries = parse_json_output(run_cli("models", "--json"))["data"]
    assert [(summary["id"], summary["model"], summary["versions"], summary["aliases"]) for summary in summaries] == [
        ("m", "m@1", [1, 2, 3], {"prod": 1})
    ]


def test_verify_detects_bit_flip_in_any_file(run_cli):
    publish_version("other")
    for path in publish_version().version.directory.iterdir():
        original = path.read_bytes()
        overwrite_file(path, original[:-3] + bytes([original[-3] ^ 1]) + original[-2:])
        result = run_cli("verify", "--json")
        assert result.exit_code == 1, path.name
        assert json.loads(result.stdout)["whole"] == ["other@1"]
        assert list(json.loads(result.stdout)["failed"]) == ["m@1"]
        assert run_cli("alias", "m@1", "prod").exit_code == 1
        overwrite_file(path, original)
    assert parse_json_output(run_cli("verify", "m", "--json")) == {"whole": ["m@1"], "failed": {}}


def test_damaged_alias_does_not_affect_pinned_refs(run_cli, store):
    publish_version()
    store.set_alias("m@1", "prod")
    (store.root / "m" / "aliases" / "prod").write_text("junk")
    assert firth.describe("m@1").aliases == {"prod": 0}
    with pytest.raises(firth.DamagedVersionError, match="m@prod"):
        firth.open("m")
    assert "m@prod" in run_cli("verify").stderr


@pytest.mark.slow
def test_format_1_store_with_text_options_sparse_subwords_and_child(store, tmp_path, run_cli):
    shutil.copytree(FIXTURE_STORES / "format-1-trained", store.root)
    parent, child = firth.open("pets@1"), firth.open("pets@2")
    parent.version.verify()
    child.version.verify()
    assert parent.vector("Running to New").word == "run_new"
    assert parent.vector("Catnips").vector == pytest.approx(
        [0.00797846, -0.00717052, -0.00317295, 0.00412088], rel=1e-5
    )
    assert parent.text_similarity("the cats", "cat").score == pytest.approx(1)
    assert firth.describe("pets@2").parent.digest == parent.version.manifest.digest
    (tmp_path / "more.txt").write_text("Dogs chase cats\n" * 5)
    assert run_cli("train", tmp_path / "more.txt", "--from", "pets", "--no-phrases").exit_code == 0
    assert set(firth.open("pets-continued").words) == {*child.words, "chase"}
