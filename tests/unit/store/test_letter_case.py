"""Names and aliases behave identically on case-sensitive and case-insensitive file systems."""

import shutil

import pytest

import firth
from firth_store.store import Store
from tests.support.case_insensitive import patch_case_insensitive
from tests.support.stores import publish_version


@pytest.fixture(params=["case-sensitive", "case-insensitive"])
def file_system(request, tmp_path, monkeypatch):
    if request.param == "case-insensitive":
        patch_case_insensitive(monkeypatch, tmp_path)
        (tmp_path / "probe").touch()
        assert (tmp_path / "PROBE").exists()


def test_alias_in_another_case_cannot_bypass_bias_limits(file_system, store, bias_model):
    firth.alias("society@1", "live", limits={"lean": 9})
    publish_version("society")
    with pytest.raises(firth.ConflictError, match="'LIVE' differs only in letter case from 'live'"):
        firth.alias("society@2", "LIVE", drop_limits=True)
    assert store.list_aliases("society") == {"live": 1}
    firth.unalias("society@live")
    with pytest.raises(firth.ConflictError, match="bias limits"):
        firth.alias("society@2", "Live")
    assert firth.describe("society").limits == {"live": {"lean": 9}}


def test_default_alias_is_reserved_in_every_case(file_system, store):
    publish_version("m")
    with pytest.raises(firth.ConflictError, match="'prod'"):
        store.set_alias("m@1", "PROD")
    assert store.list_aliases("m") == {}


def test_name_in_another_case_is_not_published(file_system, store):
    publish_version("wiki")
    with pytest.raises(firth.ConflictError, match="'Wiki' differs only in letter case from 'wiki'"):
        publish_version("Wiki", 2)
    assert store.list_names() == ["wiki"]
    assert store.list_versions("wiki") == [1]


def test_reads_and_removals_require_the_exact_case(file_system, store):
    publish_version("wiki")
    publish_version("wiki", 2)
    publish_version("wiki", 3)
    store.set_alias("wiki@1", "prod")
    for ref in ("WIKI", "Wiki@2", "Wiki@prod", "wiki@PROD"):
        with pytest.raises(firth.UnknownModelError):
            firth.open(ref)
    for operation in (
        lambda: firth.remove("WIKI@2"),
        lambda: firth.prune("WIKI", keep=1),
        lambda: firth.unalias("WIKI@prod"),
        lambda: firth.unalias("wiki@PROD"),
    ):
        with pytest.raises(firth.UnknownModelError):
            operation()
    assert store.list_versions("wiki") == [1, 2, 3]
    assert store.list_aliases("wiki") == {"prod": 1}


def test_push_and_pull_do_not_merge_names(file_system, tmp_path):
    remote, other = tmp_path / "remote", tmp_path / "other"
    publish_version("wiki")
    publish_version("wiki", 2)
    publish_version("Wiki", store=other)
    firth.push(remote)
    assert "letter case" in firth.push(remote, store=other).failed["Wiki@1"]
    assert "letter case" in firth.pull(remote, store=other).failed["wiki@2"]
    assert "no model named 'Wiki'" in firth.pull(remote, "Wiki", store=other).failed["Wiki"]
    assert Store(other).list_versions("Wiki") == [1]


def test_push_and_pull_do_not_merge_aliases(file_system, store, tmp_path):
    remote, other = tmp_path / "remote", Store(tmp_path / "other")
    publish_version("m")
    publish_version("m", 2)
    firth.push(remote)
    firth.pull(remote, store=other.root)
    store.set_alias("m@1", "live")
    other.set_alias("m@2", "LIVE")
    firth.push(remote)
    assert "letter case" in firth.push(remote, store=other.root).failed["m@LIVE"]
    assert "letter case" in firth.pull(remote, store=other.root).failed["m@live"]
    assert (remote / "m/aliases/live").read_text() == "1\n"
    assert other.list_aliases("m") == {"LIVE": 2}


def test_export_does_not_write_into_a_version_through_another_case(tmp_path, monkeypatch, store):
    patch_case_insensitive(monkeypatch, tmp_path)
    model = publish_version("wiki")
    with pytest.raises(firth.InputError, match="store's versions"):
        model.export(store.root / "WIKI/1/vectors.npy", force=True)


def test_existing_store_with_both_spellings_opens(run_cli, store):
    publish_version("wiki")
    publish_version("wiki", 2)
    store.set_alias("wiki@1", "prod")
    if (store.root / "WIKI").exists():
        pytest.skip("needs a case-sensitive file system")
    (store.root / "wiki/aliases/PROD").write_text("2\n")
    shutil.copytree(store.root / "wiki", store.root / "Wiki")
    refs = [firth.open(ref).ref for ref in ("wiki", "wiki@PROD", "Wiki@prod", "Wiki@PROD")]
    assert refs == ["wiki@1", "wiki@2", "Wiki@1", "Wiki@2"]
    assert run_cli("verify").exit_code == 0
    assert publish_version("Wiki", 3).ref == "Wiki@3"
    firth.alias("Wiki@3", "PROD")
    assert store.list_aliases("Wiki") == {"PROD": 3, "prod": 1}
    assert store.list_aliases("wiki") == {"PROD": 2, "prod": 1}
