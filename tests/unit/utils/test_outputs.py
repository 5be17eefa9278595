"""No command replaces a file without `force`, unless the file is Firth's own unmodified output."""

import errno
import os
from pathlib import Path

import numpy as np
import pytest

import firth
from firth.export.exporter import EXPORT_FORMATS
from tests.support.output_files import modify_preserving_metadata, read_directory
from tests.support.output_files import output_directory as output_directory


def raise_unsupported(*_):
    raise OSError(errno.ENOTSUP, "Operation not supported")


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_export_is_replaced_until_any_of_its_files_is_modified(royal_model, output_directory, format):
    path = output_directory / "v"
    royal_model.export(path, format)
    for file in list(output_directory.iterdir()):
        royal_model.export(path, format)
        modify_preserving_metadata(file)
        before = read_directory(output_directory)
        with pytest.raises(firth.InputError, match=f"{file.name} exists"):
            royal_model.export(path, format)
        assert read_directory(output_directory) == before
        royal_model.export(path, format, force=True)
    assert not list(output_directory.glob(".*"))


def test_word_list_of_another_export_is_preserved(royal_model, noise_model, output_directory):
    royal_model.export(output_directory / "v.npy")
    noise_model.export(output_directory / "v.safetensors", force=True)
    with pytest.raises(firth.InputError, match=r"v\.words\.txt exists"):
        royal_model.export(output_directory / "v.npy")


@pytest.mark.parametrize("name", ["v.npy", "v.safetensors"])
def test_two_formats_share_a_word_list_until_it_would_change(royal_model, noise_model, output_directory, name):
    for file_name in ("v.npy", "v.safetensors", name):
        royal_model.export(output_directory / file_name)
    before = read_directory(output_directory)
    assert before["v.words.txt"].decode().split() == list(royal_model.words)
    with pytest.raises(firth.InputError, match=r"v\.words\.txt exists"):
        noise_model.export(output_directory / name)
    assert read_directory(output_directory) == before


def test_file_system_without_attributes_or_hard_links(royal_model, output_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("firth.utils.fingerprints.user_cache_path", lambda _: tmp_path / "cache")
    for function in ("setxattr", "getxattr", "link"):
        monkeypatch.setattr(os, function, raise_unsupported, raising=False)
    royal_model.export(path := output_directory / "v.npy")
    royal_model.export(path)
    assert sorted(read_directory(output_directory)) == ["v.npy", "v.words.txt"]
    np.save(path, np.eye(3))
    with pytest.raises(firth.InputError, match="`force=True`"):
        royal_model.export(path)


def test_symlink_target_is_checked_and_written(royal_model, output_directory):
    (target := output_directory / "target").write_text("1 1\ncat 1\n")
    (link := output_directory / "v.vec").symlink_to(target)
    with pytest.raises(firth.InputError, match="`force=True`"):
        royal_model.export(link)
    royal_model.export(link, force=True)
    royal_model.export(link)
    assert link.is_symlink()
    assert target.read_text()[:4] == "8 3\n"
    (output_directory / "w.words.txt").symlink_to("w.npy")
    with pytest.raises(firth.InputError, match="same file"):
        royal_model.export(output_directory / "w.npy", force=True)


@pytest.mark.parametrize("name", ["v.npy", "v.words.txt"])
@pytest.mark.parametrize("exported_before", [False, True])
def test_file_written_during_an_export_is_preserved(
    royal_model, noise_model, output_directory, monkeypatch, name, exported_before
):
    if exported_before:
        noise_model.export(output_directory / "v.npy")
    expected = read_directory(output_directory) | {name: b"concurrent"}

    def write_concurrently(*_):
        (output_directory / name).write_bytes(b"concurrent")
        return [slice(None)]

    monkeypatch.setattr("firth.export.exporter.make_block_slices", write_concurrently)
    with pytest.raises(firth.InputError, match="Another process"):
        royal_model.export(output_directory / "v.npy")
    assert read_directory(output_directory) == expected


@pytest.mark.parametrize("name", ["v.npy", "v.words.txt"])
def test_failed_rename_restores_every_file(royal_model, noise_model, output_directory, monkeypatch, name):
    noise_model.export(output_directory / "v.npy")
    before, replace, errors = read_directory(output_directory), os.replace, [OSError(errno.EIO, "I/O error")]

    def fail_once(source, destination):
        if Path(destination).name == name and errors:
            raise errors.pop()
        replace(source, destination)

    monkeypatch.setattr(os, "replace", fail_once)
    with pytest.raises(OSError, match="I/O error"):
        royal_model.export(output_directory / "v.npy")
    assert read_directory(output_directory) == before


def test_named_pipe_receives_the_export(royal_model, output_directory):
    os.mkfifo(pipe := output_directory / "pipe")
    with pytest.raises(firth.InputError, match="side files"):
        royal_model.export(pipe, "npy")
    descriptor = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    royal_model.export(pipe, "glove")
    assert os.read(descriptor, 16) == b"man 0.0 1.0 0.0\n"
    os.close(descriptor)


@pytest.mark.parametrize("relative_path", ["royal/aliases/prod", "royal/versions/1"])
def test_push_preserves_unrelated_files(royal_model, store, output_directory, relative_path):
    store.set_alias("royal@1", "prod")
    (path := output_directory / relative_path).parent.mkdir(parents=True)
    path.write_text("notes")
    assert "did not write" in firth.push(output_directory, repair=True).failed["royal@prod"]
    assert path.read_text() == "notes"


def test_push_replaces_an_invalid_alias_file_only_with_repair(royal_model, store, output_directory):
    store.set_alias("royal@1", "prod")
    firth.push(output_directory)
    (path := output_directory / "royal/aliases/prod").write_text("notes")
    assert "`repair=True`" in firth.push(output_directory).failed["royal@prod"]
    assert path.read_text() == "notes"
    assert firth.push(output_directory, repair=True).aliases == {"royal@prod": "royal@1"}
