"""Killed writers, full disks, read-only disks and fuzzed files. The benchmarks run the same checks for longer."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import firth
from firth_store.store import Store
from tests.support.servers import start_firth_server
from tests.support.stores import publish_version

pytestmark = pytest.mark.slow

# Deliberate bugs, as Python statements, with which the benchmarks' checks must fail.
EXCESSIVE_MEMORY_BUG = """
from firth.evaluation import evaluator
evaluate = evaluator.evaluate
evaluator.evaluate = lambda embeddings, files, *rest: (
    evaluate(embeddings, files, *rest) if "whole" in str(files) else bytes(2 << 30)
)
"""
NON_ATOMIC_RENAME_BUG = """
import os, pathlib, shutil
pathlib.Path.rename = lambda source, target: shutil.move(source, target) and None
os.rename = lambda source, target: os.stat("")  # Raises, so shutil.move copies the files one by one.
"""


def run_benchmark(*arguments):
    process = subprocess.run([sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


@pytest.fixture
def small_disk(tmp_path):
    (directory := tmp_path / "disk").mkdir()
    if subprocess.run(f"mount -t tmpfs -o size=2m none '{directory}'", shell=True, capture_output=True).returncode:
        pytest.skip("needs permission to mount a tmpfs")
    yield directory
    subprocess.run(["umount", "--lazy", directory], check=True)


def test_store_is_consistent_after_random_kills():
    assert "16 kills" in run_benchmark("benchmarks.crashes", "--kills", 16)


@pytest.mark.exhaustive
def test_store_is_consistent_after_kill_or_full_disk_at_each_step():
    assert int(run_benchmark("benchmarks.crashes", "--each-step").splitlines()[1].split()[0]) > 100


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's memory limits")
@pytest.mark.exhaustive
def test_fuzzed_files_crash_no_reader():
    accepted, rejected, faults = map(int, run_benchmark("benchmarks.fuzzing", "--cases", 6).split("|")[-4:-1])
    assert accepted > 20
    assert rejected > 20
    assert faults == 0


@pytest.mark.parametrize(
    ("bug", "command", "message"),
    [
        (EXCESSIVE_MEMORY_BUG, "fuzzing --only pairs.tsv --cases 2", "Out of memory"),
        (NON_ATOMIC_RENAME_BUG, "crashes --each-step", "is damaged"),
    ],
    ids=["excessive memory", "non-atomic rename"],
)
def test_fault_checks_detect_injected_bugs(bug, command, message):
    module, *arguments = command.split()
    code = f"{bug}\nfrom benchmarks.{module} import main\nmain()"
    process = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert process.returncode == 1
    assert message in process.stderr


def test_commands_fail_cleanly_on_full_disk(small_disk, run_cli, topic_corpus, tmp_path):
    store, vectors = Store(small_disk), np.random.default_rng(0).normal(size=(500, 40))
    firth.publish("m", [f"w{row}" for row in range(500)], vectors, store=small_disk).export(tmp_path / "m.bin")
    firth.push(tmp_path / "remote", store=small_disk)
    firth.publish("other", ["a"], [[1]], store=small_disk)
    firth.remove("m@1", store=small_disk)
    commands = [
        ("import", tmp_path / "m.bin", "--name", "new"),
        ("train", topic_corpus, "--name", "new", "--dim", 32, "--epochs", 1, "--device", "cpu"),
        ("pull", tmp_path / "remote"),
    ]
    with (small_disk / "filler").open("wb", buffering=0) as filler:
        filler_size = filler.write(bytes(3 << 20))
        for free_bytes in (0, 8_192, 70_000, 110_000, 140_000):
            filler.truncate(filler_size - free_bytes)
            for command in commands:
                result = run_cli(*command, "--store", small_disk)
                assert result.exit_code == 1, (free_bytes, result.stderr)
                assert "space" in result.stderr, (free_bytes, result.stderr)
                assert store.list_names() == ["other"]
                assert [*small_disk.glob(".*/*")] == []
        filler.write(bytes(3 << 20))
    assert run_cli("verify", "--store", small_disk).exit_code == 0
    assert run_cli("remove", "other@1", "--yes", "--store", small_disk).exit_code == 0


def test_read_only_store_is_served(small_disk, run_cli):
    firth.publish("m", ["a", "b"], [[1, 0], [1, 1]], store=small_disk)
    subprocess.run(["mount", "-o", "remount,ro,bind", small_disk], check=True)
    with start_firth_server("--store", small_disk, "--workers", 2) as server:
        for path in ("/readyz", "/metrics", "/v1/models", "/v1/models/m", "/v1/models/m/neighbours?word=a"):
            assert server.client.get(path).status_code == 200
    assert "Read-only file system" in run_cli("alias", "m@1", "prod", "--store", small_disk).stderr
    assert run_cli("push", Path(small_disk.parent, "remote"), "--store", small_disk).exit_code == 0


def test_writer_killed_before_rename_leaves_no_version(store):
    code = "import firth, os, pathlib; pathlib.Path.rename = lambda *_: os._exit(9); firth.publish('m', ['a'], [[1]])"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 9
    assert store.list_names() == []
    assert publish_version().ref == "m@2"
