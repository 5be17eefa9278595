"""A push works, and never replaces another publisher's version, however a service treats `If-None-Match`."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import s3fs

import firth
from tests.support.mock_s3 import serve_mock_s3
from tests.support.stores import publish_version

URL = "s3://bucket/firth"
RECORD_KEY = "firth/m/versions/1"


@pytest.fixture(scope="module")
def module_server():
    with serve_mock_s3() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()  # A cached client keeps its endpoint.
        yield server
        s3fs.S3FileSystem.clear_instance_cache()


@pytest.fixture
def server(module_server, monkeypatch):
    monkeypatch.setattr("firth_store.reservations._INITIAL_BACKOFF_SECONDS", 0.002)
    module_server.objects, module_server.conditional_mode, module_server.before_put = {}, "reject", lambda _key: None
    return module_server


def publish_and_get_digest(value, store=None):
    return publish_version("m", value, store).version.manifest.digest


def test_push_succeeds_after_501_and_leaves_no_reservation(server, tmp_path):
    digest = publish_and_get_digest(1)
    assert firth.push(URL).copied == firth.pull(URL, store=tmp_path / "replica").copied == ["m@1"]
    assert firth.describe("m", tmp_path / "replica").digest == digest
    assert [key for key in server.objects if "/files/" not in key] == [RECORD_KEY]


@pytest.mark.parametrize("mode", ["reject", "ignore", "enforce"])
def test_exactly_one_of_two_racing_publishers_succeeds(server, tmp_path, mode):
    """The second publisher runs entirely while the first one's write of the record is in flight."""
    digests = [publish_and_get_digest(1), publish_and_get_digest(2, tmp_path / "other")]
    in_flight, resume = threading.Event(), threading.Event()

    def delay_first_record(key):
        if key == RECORD_KEY and not in_flight.is_set():
            in_flight.set()
            resume.wait(60)

    server.conditional_mode, server.before_put = mode, delay_first_record
    with ThreadPoolExecutor(1) as executor:
        first = executor.submit(firth.push, URL)
        assert in_flight.wait(60)
        second = firth.push(URL, store=tmp_path / "other")
        resume.set()
    [winner] = [digest for digest, result in zip(digests, [first.result(), second], strict=True) if result.copied]
    assert winner.encode() in server.objects[RECORD_KEY]


def test_reservation_of_an_interrupted_push_blocks_only_other_versions(server, tmp_path):
    reservation = f"firth/m/reservations/1/{publish_and_get_digest(1).partition(':')[2]}.0"
    server.objects[reservation] = b"reserved\n"
    publish_and_get_digest(2, tmp_path / "other")
    assert f"delete bucket/{reservation}" in firth.push(URL, store=tmp_path / "other").failed["m@1"]
    assert firth.push(URL).copied == ["m@1"]
    assert reservation not in server.objects
