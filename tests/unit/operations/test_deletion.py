"""`remove` and `prune`, their interaction with concurrent readers and writers, and the cleanup of orphans."""

import errno
import threading
import time

import pytest

import firth
from firth_store.locks import lock_directory
from tests.support.stores import overwrite_file, publish_versions


def test_alias_set_during_approval_protects_version(store):
    publish_versions(count=3)
    with pytest.raises(firth.ConflictError):
        firth.prune(keep=1, approve=lambda _: bool(store.set_alias("m@2", "prod")))
    assert store.list_versions("m") == [1, 2, 3]


def test_alias_is_not_set_on_concurrently_removed_version(store, monkeypatch):
    publish_versions(count=2)
    monkeypatch.setattr("firth_store.version.Version.verify", lambda _: firth.remove("m@1"))
    with pytest.raises(firth.UnknownModelError):
        store.set_alias("m@1", "prod")
    assert store.list_aliases("m") == {}


def test_open_model_is_usable_after_removal(noise_model):
    expected = firth.open("noise").neighbours(text="w1 w2", weighting="sif")
    firth.remove("noise@1")
    assert not noise_model.version.directory.exists()
    assert noise_model.neighbours(text="w1 w2", weighting="sif") == expected


@pytest.mark.slow
def test_alias_always_resolves_during_publish_and_prune(store):
    publish_versions()
    store.set_alias("m@1", "prod")

    def publish_and_prune():
        for _ in range(40):
            store.set_alias(publish_versions().ref, "prod")
            firth.prune(keep=1)

    (writer := threading.Thread(target=publish_and_prune)).start()
    seen_refs = set()
    while writer.is_alive():
        seen_refs |= {firth.open(ref).similarity("a", "b").model for ref in ("m", "m@prod")}
    assert len(seen_refs) > 10
    assert store.list_versions("m") == [41]


def test_prune_keeps_newest_aliased_and_debiased_parents(store, bias_model):
    publish_versions(count=6)
    publish_versions("other", count=2)
    store.set_alias("m@2", "old")
    firth.debias("society@1")
    publish_versions("society", count=3)
    assert firth.prune("other", keep=1).versions == ["other@1"]
    assert firth.prune().versions == ["m@1", "m@3"]
    assert store.list_versions("m") == [2, 4, 5, 6]
    assert store.list_versions("society") == [1, 2, 3, 4]


def test_prune_keeps_last_intact_version(store):
    publish_versions(count=3)
    overwrite_file(path := store.get_version_path("m", 3) / "vectors.npy", path.read_bytes()[:-1] + b"!")
    store.set_alias("m@1", "prod")
    (store.root / "m/aliases/prod").write_text("junk")
    with pytest.raises(firth.ConflictError, match="m@prod is damaged"):
        firth.prune(keep=1)
    firth.unalias("m@prod")
    assert firth.prune(keep=1).versions == ["m@1"]
    assert firth.remove("m@3").versions == ["m@3"]


def test_unrelated_files_are_never_deleted(store, tmp_path):
    publish_versions()
    unrelated_paths = [
        store.root / "photos/2026/cat.jpg",
        store.ensure_scratch_directory() / "notes.txt",
        tmp_path / "elsewhere/file",
    ]
    for path in unrelated_paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (store.ensure_scratch_directory() / ("a" * 32)).symlink_to(tmp_path / "elsewhere")
    with pytest.raises(firth.InputError, match="not created by Firth"):
        firth.remove("photos", all_versions=True)
    assert firth.prune(keep=1).leftovers == 1
    assert all(path.exists() for path in unrelated_paths)


def test_orphans_are_deleted_but_locked_directories_and_checkpoints_are_kept(store):
    paths = {
        "dead": store.root / ".scratch" / ("1" * 32) / "draft",
        "live": store.root / ".scratch" / ("2" * 32) / "draft",
        "unsaved": store.root / ".checkpoints" / ("3" * 32) / "ids",
        "saved": store.root / ".checkpoints" / ("4" * 32) / "tables.npz",
        "partial": store.root / ".checkpoints" / ("4" * 32) / ".x.part",
        "running": store.root / ".checkpoints" / ("5" * 32) / "ids",
    }
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def get_remaining():
        return {kind for kind, path in paths.items() if path.exists()}

    with lock_directory(paths["live"].parent), lock_directory(paths["running"].parent):
        publish_versions()
        assert get_remaining() == {"live", "saved", "running"}
        firth.prune(interrupted_runs=True)
        assert get_remaining() == {"live", "running"}


def test_empty_workspace_is_kept_during_grace_period(store, monkeypatch):
    (directory := store.ensure_scratch_directory() / ("a" * 32)).mkdir()
    store.delete_orphans()
    assert directory.exists()
    after_grace_period = time.time() + 61
    monkeypatch.setattr("time.time", lambda: after_grace_period)
    store.delete_orphans()
    assert not directory.exists()


def test_file_descriptor_exhaustion_is_not_reported_as_damage(monkeypatch):
    def raise_too_many_files(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    publish_versions()
    monkeypatch.setattr("mmap.mmap", raise_too_many_files)
    with pytest.raises(OSError, match="Too many"):
        firth.open("m")


def test_concurrent_removal_is_not_reported_as_damage(tmp_path, monkeypatch):
    publish_versions(count=2).version.verify()
    version = firth.open("m@1").version
    monkeypatch.setattr("firth_store.remote._transfer_files", lambda *_: [firth.remove("m@1")])
    assert firth.push(tmp_path / "remote", "m@1").copied == ["m@1"]
    with pytest.raises(firth.UnknownModelError, match="just been removed"):
        version.verify()
