"""`push` and `pull` with a real S3 server, and with a local directory for comparison."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import fsspec
import pytest

import firth
from firth_store.remote import RemoteStore
from firth_store.store import Store
from tests.support.helpers import parse_json_output
from tests.support.paths import FIXTURE_STORES
from tests.support.servers import FIRTH_COMMAND, start_firth_server, start_process, start_s3_server, wait_until
from tests.support.stores import publish_version
from tests.support.stores import replica_store as replica_store

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def s3_service():
    with start_s3_server() as variables, pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(params=["directory", "s3"])
def url(request, tmp_path):
    if request.param == "directory":
        return str(tmp_path / "remote")
    request.getfixturevalue("s3_service")
    return f"s3://firth/{uuid.uuid4().hex}"


def find_pushed_file(url, pattern):
    filesystem, root = fsspec.url_to_fs(url, use_listings_cache=False)
    return filesystem, filesystem.glob(f"{root}/{pattern}")[0]


def test_push_and_pull_copy_versions_and_aliases(run_cli, store, replica_store, url):
    publish_version()
    publish_version(value=2)
    publish_version("n", 3)
    store.set_alias("m@1", "prod")
    expected = {"copied": ["m@1", "m@2", "n@1"], "unchanged": [], "aliases": {"m@prod": "m@1"}, "failed": {}}
    assert parse_json_output(run_cli("push", url, "--json")) == expected
    assert parse_json_output(run_cli("pull", url, "--store", replica_store.root, "--json")) == expected
    for ref in ("m", "m@2", "n"):
        assert firth.describe(ref, replica_store.root) == firth.describe(ref)
        assert firth.open(ref, replica_store.root).neighbours("a") == firth.open(ref).neighbours("a")
    assert run_cli("verify", "--store", replica_store.root).exit_code == 0
    assert firth.push(url).copied == firth.pull(url, store=replica_store.root).copied == []
    assert publish_version("m", 4, replica_store.root).ref == "m@3"


def test_version_number_conflict_is_rejected(run_cli, store, replica_store, url):
    digest = publish_version().version.manifest.digest
    publish_version("m", 2, replica_store.root)
    publish_version("n", 3, replica_store.root)
    firth.push(url)
    result = run_cli("push", url, "--repair", "--store", replica_store.root)
    assert result.exit_code == 1
    assert "m@1 at" in result.stderr
    assert result.stdout == "Pushed n@1\n"
    assert RemoteStore(url).read_manifest("m", 1)[0].digest == digest
    assert "m@1 is a different version" in firth.pull(url, store=replica_store.root).failed["m@1"]
    firth.remove("m@1", store=replica_store.root)
    firth.remove("m@1")
    assert "m@1 was a different version" in firth.pull(url, store=replica_store.root).failed["m@1"]
    assert firth.pull(url, "m").copied == ["m@1"]


def test_exactly_one_racing_publisher_succeeds(tmp_path, replica_store, url, monkeypatch):
    stores = [Store(tmp_path / str(number)) for number in range(4)]
    for number, store in enumerate(stores):
        publish_version("m", number, store.root)
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda store: firth.push(url, store=store.root), stores))
    [winner] = [number for number, result in enumerate(results) if result.copied]
    assert sum("different version" in result.failed.get("m@1", "") for result in results) == 3
    firth.pull(url, store=replica_store.root)
    assert firth.open("m", replica_store.root).vectors[0, 0] == winner

    existence_checks = iter([False, True])  # Simulate a loser that checked before the winner wrote.
    monkeypatch.setattr(RemoteStore, "has_version", lambda *_: next(existence_checks))
    with pytest.raises(firth.ConflictError):
        RemoteStore(url).upload(stores[winner - 1].open("m"))


@pytest.mark.parametrize("pattern", ["m/files/*/vectors.npy", "m/versions/1"])
@pytest.mark.parametrize("is_truncated", [False, True])
def test_damaged_remote_file_is_rejected_and_repairable(replica_store, url, pattern, is_truncated):
    publish_version()
    firth.push(url)
    filesystem, path = find_pushed_file(url, pattern)
    original = filesystem.cat_file(path)
    filesystem.pipe_file(path, original[:-2] + (b"" if is_truncated else b"!!"))
    assert "Push it with `repair=True`" in firth.pull(url, store=replica_store.root).failed["m@1"]
    assert replica_store.list_names() == []
    assert list(replica_store.ensure_scratch_directory().iterdir()) == []
    assert firth.push(url, repair=True).copied == firth.pull(url, store=replica_store.root).copied == ["m@1"]


def test_invalid_arguments_give_clear_errors(run_cli, store, tmp_path, s3_service):
    publish_version()
    for arguments, message in [
        (("push", "m", "s3://firth/x"), "The URL comes first"),
        (("push", "s4://user:secret@firth"), "Cannot use s4://firth"),
        (("push", store.root / "backup"), "inside the store"),
        (("push", tmp_path / "remote", "m@7"), "has m@1"),
        (("push", "s3://misspelt/firth"), "no bucket 'misspelt'"),
        *((("push", url), "expected a URL") for url in ("s3://", "s3:/firth", "s3//firth")),
        (("push", "m@1"), "no directory"),
        (("push", FIXTURE_STORES / "format-1", "absent"), "is a store"),
        (("pull", "s3://firth/nothing-here"), "has no models"),
    ]:
        result = run_cli(*arguments)
        assert result.exit_code > 0
        assert message in result.stderr
        assert "secret" not in result.stderr
    command = [*FIRTH_COMMAND, "push", "s3://firth/x"]
    with start_process(command, 0, None, AWS_SECRET_ACCESS_KEY="wrong") as push_command:
        assert push_command.process.wait() == 1
        assert "the credentials" in push_command.output_path.read_text()


def test_replica_follows_s3_and_serves_new_versions(store, replica_store, s3_service):
    url = f"s3://firth/{uuid.uuid4().hex}"
    command = [*FIRTH_COMMAND, "pull", url, "--follow", "--every", 0.1, "--store", replica_store.root]
    with start_process(command, 0, None) as follower, start_firth_server("--store", replica_store.root) as server:
        assert server.client.get("/readyz").status_code == 503
        for value in (1, 2):
            store.set_alias(publish_version(value=value).ref, "prod")
            firth.push(url)
            wait_until(
                lambda value=value: server.client.get("/v1/models/m/vector?word=a").json().get("vector") == [value, 1]
            )
        wait_until(lambda: "m@prod now means m@2" in follower.output_path.read_text())
    assert follower.process.returncode == 0
