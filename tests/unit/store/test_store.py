"""Publishing, resolving REFs, and detecting damaged or unsupported versions."""

import errno
import gc
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import firth
from firth_store.matrix import DenseMatrix
from tests.support.stores import overwrite_file, publish_version, rewrite_manifest


def test_dangling_prod_alias_does_not_fall_back(store):
    publish_version()
    publish_version()
    store.set_alias("m@1", "prod")
    shutil.rmtree(store.get_version_path("m", 1))
    with pytest.raises(firth.UnknownModelError, match=r"m \(version 1\) does not exist"):
        firth.open("m")


@pytest.mark.parametrize("alias", ["latest", "LATEST", "2", "../x", ""])
def test_invalid_alias_is_rejected(store, alias):
    publish_version()
    with pytest.raises(firth.InputError):
        store.set_alias("m", alias)


@pytest.mark.parametrize(
    "ref", ["", "..", "../m", "/etc", "m@", "m@../1", "m@0", "m@1@2", "m\n", "m@١", ".scratch", "m\0"]
)
def test_ref_cannot_escape_store(ref):
    publish_version()
    with pytest.raises(firth.InputError):
        firth.open(ref)


@pytest.mark.parametrize(("ref", "message"), [("other", "It has: m"), ("m@2", "has m@1"), ("m@staging", "has m@1")])
def test_unknown_ref_error_lists_existing_refs(ref, message):
    publish_version()
    with pytest.raises(firth.UnknownModelError, match=message):
        firth.open(ref)


def test_version_number_is_never_reused(store):
    publish_version()
    publish_version()
    shutil.rmtree(store.get_version_path("m", 2))
    assert publish_version().ref == "m@3"


def test_concurrent_writers_get_distinct_versions():
    with ThreadPoolExecutor(8) as executor:
        models = list(executor.map(lambda value: publish_version(value=value), range(8)))
    assert {model.ref for model in models} == {f"m@{number}" for number in range(1, 9)}
    assert [firth.open(model.ref).vectors[0, 0] for model in models] == list(range(8))


def test_npy_headers_parse_concurrently_during_garbage_collection():
    version, thresholds = publish_version().version, gc.get_threshold()
    readers = [lambda: version.load_array("vectors"), lambda: DenseMatrix.load(version.directory, "vectors").values]

    def switch_threads_inside_parser(*_):
        if sys._getframe(1).f_code.co_name == "parse":
            time.sleep(0.001)

    def read_after_delay(read):
        time.sleep(0.001)
        return read()

    gc.callbacks.append(switch_threads_inside_parser)
    gc.set_threshold(1, 10**9, 10**9)
    try:
        with ThreadPoolExecutor(4) as executor:
            arrays = list(executor.map(read_after_delay, readers * 20))
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.pop()
    np.testing.assert_array_equal(arrays, [version.load_array("vectors")] * 40)


def test_digest_depends_only_on_content():
    assert publish_version("one").version.manifest.digest == publish_version("two").version.manifest.digest
    assert publish_version("one").version.manifest.digest != publish_version("one", value=2).version.manifest.digest


def test_files_are_read_only_and_mapped():
    model = publish_version()
    assert not any(path.stat().st_mode & 0o222 for path in model.version.directory.iterdir())
    assert np.shares_memory(model.vectors, model.version.load_file("vectors.npy"))
    assert not model.vectors.flags.writeable


def test_full_disk_publishes_nothing(store, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        publish_version()
    assert store.list_names() == []
    assert list(store.ensure_scratch_directory().iterdir()) == []


def test_nan_vector_raises_damaged_error():
    path = publish_version().version.directory / "vectors.npy"
    overwrite_file(path, path.read_bytes()[:-4] + b"\xff" * 4)
    model = firth.open("m")
    for query in (lambda: model.similarity("a", "b"), lambda: model.vector("b"), lambda: model.neighbours("a")):
        with pytest.raises(firth.DamagedVersionError, match="not finite"):
            query()


def test_open_detects_truncated_or_missing_file():
    for path in list(publish_version().version.directory.iterdir()):
        original = path.read_bytes()
        for damage in (lambda target: overwrite_file(target, target.read_bytes()[:-5]), Path.unlink):
            damage(path)
            with pytest.raises(firth.DamagedVersionError, match=path.name.partition(".")[0]):
                firth.open("m")
        assert list(firth.models().unavailable) == ["m"]
        path.write_bytes(original)


@pytest.mark.parametrize("name", ["vectors.npy", "words.order.npy", "index.faiss"])
def test_invalid_file_header_raises_damaged_error(name):
    path = publish_version().version.directory / name
    overwrite_file(path, b"junk" + path.read_bytes()[4:])
    with pytest.raises(firth.DamagedVersionError, match=name):
        firth.open("m").neighbours("a")


@pytest.mark.parametrize(
    "modify",
    [lambda fields: fields.update(format=2), lambda fields: fields["content"]["requires"].append("future-feature")],
)
def test_version_from_later_release_is_rejected(modify):
    rewrite_manifest(publish_version().version.directory, modify)
    with pytest.raises(firth.UnsupportedVersionError, match="Upgrade Firth"):
        firth.open("m")


def test_lone_surrogate_in_manifest_raises_damaged_error():
    directory = publish_version().version.directory
    rewrite_manifest(directory, lambda fields: fields["provenance"]["options"].update(a="\ud800"))
    with pytest.raises(firth.DamagedVersionError, match="not a valid manifest"):
        firth.open("m")


def test_unknown_manifest_keys_are_ignored():
    rewrite_manifest(publish_version().version.directory, lambda fields: fields["content"].update(note="later"))
    assert firth.open("m").similarity("a", "b").score == pytest.approx(0.5**0.5)


@pytest.mark.parametrize(
    ("words", "vectors", "message"),
    [
        (["a", "b"], [[1, 2]], "a row for each"),
        (["a", "a"], [[1], [2]], "'a' is listed 2 times"),
        (["a", "b"], [[1], [np.nan]], "'b' is not all finite"),
        (["a", "b"], [[1e300], [1]], "'a' is not all finite"),
        (["a", "b"], [[1], [1, 2]], "not an array of numbers"),
        (["a", "\ud800"], [[1], [2]], "valid Unicode"),
        (["a", ""], [[1], [2]], "non-empty strings"),
    ],
)
def test_invalid_vectors_are_not_published(store, words, vectors, message):
    with pytest.raises(firth.InputError, match=message):
        firth.publish("m", words, vectors)
    assert store.list_names() == []
