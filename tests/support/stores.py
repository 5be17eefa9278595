"""Helpers that publish small versions, and that tamper with stored or pushed ones."""

import hashlib
import json

import pytest

import firth
from firth_store.manifest import FileRecord, compute_content_digest
from firth_store.store import Store


@pytest.fixture
def replica_store(tmp_path):
    """An empty store besides the default one."""
    return Store(tmp_path / "replica")


def publish_version(name="m", value=1, store=None):
    """Publish the words "a" and "b". `value` is the first component of "a", and so determines the digest."""
    return firth.publish(name, ["a", "b"], [[value, 1], [0, 1]], store=store)


def publish_versions(name="m", count=1):
    """Publish `count` distinct versions, and return the last."""
    return [publish_version(name, value) for value in range(1, count + 1)][-1]


def overwrite_file(path, content):
    """Replace the content of a version's read-only file."""
    path.chmod(0o644)
    path.write_bytes(content)


def rewrite_manifest(directory, modify):
    """Apply `modify` to a manifest's JSON object, and store it with a valid digest and checksum."""
    fields = json.loads((directory / "manifest.json").read_text())
    modify(fields)
    raw_manifest, checksum = _serialize_manifest(fields)
    overwrite_file(directory / "manifest.json", raw_manifest)
    overwrite_file(directory / "manifest.sha256", checksum)


def replace_remote_file(remote, name, content, **record_fields):
    """Replace the file `name` of m@1 in the directory `remote`, and update the record so that all checksums match."""
    fields = json.loads((remote / "m/versions/1").read_bytes().partition(b"\n")[2])
    file_checksum = hashlib.sha256(content).hexdigest()
    fields["files"][name] |= {"size": len(content), "sha256": file_checksum, **record_fields}
    (remote / "m/files" / file_checksum).mkdir()
    (remote / "m/files" / file_checksum / name).write_bytes(content)
    raw_manifest, checksum = _serialize_manifest(fields)
    (remote / "m/versions/1").write_bytes(checksum + b"\n" + raw_manifest)


def _serialize_manifest(fields):
    """Return the manifest with a recomputed digest, and its checksum."""
    files = {name: FileRecord(**record) for name, record in fields["files"].items()}
    raw_manifest = json.dumps(fields | {"digest": compute_content_digest(fields["content"], files)}).encode()
    return raw_manifest, hashlib.sha256(raw_manifest).hexdigest().encode()
