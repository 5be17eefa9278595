"""Distributed training with real processes: torchrun, rank failures and network partitions."""

import os
import signal
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager

import psutil
import pytest

import firth
from tests.support.helpers import compute_topic_purity
from tests.support.servers import FIRTH_COMMAND, find_free_ports

pytestmark = pytest.mark.slow

TRAIN_FLAGS = ["--name", "m", "--dim", 20, "--threads", 1, "--device", "cpu"]
RESTARTABLE_FLAGS = [*TRAIN_FLAGS, "--epochs", 50, "--checkpoint-every", 0, "--resume"]


@pytest.fixture(autouse=True)
def loopback_interface(monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")


def build_torchrun_command(*train_arguments, max_restarts=0):
    """Return the command that runs `firth train` on two ranks over loopback."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", 2, "--max-restarts", max_restarts]
    rendezvous = ["--master-addr", "127.0.0.1", "--master-port", find_free_ports(1)[0]]
    return list(map(str, [*launcher, *rendezvous, "--no-python", *FIRTH_COMMAND, "train", *train_arguments]))


@contextmanager
def start_ranks(get_arguments, prefixes=((), ()), address="127.0.0.1", interface="lo"):
    """Start two ranks with the environment that torchrun gives them on two machines, and yield their processes."""
    shared = {"WORLD_SIZE": "2", "MASTER_ADDR": address, "MASTER_PORT": str(find_free_ports(1)[0])}
    with ExitStack() as stack:
        processes = []
        for rank, prefix in enumerate(prefixes):
            environment = os.environ | shared | {"RANK": str(rank), "GLOO_SOCKET_IFNAME": interface}
            environment["TORCHELASTIC_RESTART_COUNT"] = str(rank)  # Each machine's agent has its own count.
            command = [*prefix, *FIRTH_COMMAND, "train", *map(str, get_arguments(rank))]
            process = stack.enter_context(subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            processes.append(process)
        yield processes


def wait_for_epoch(process, epoch):
    while f"epoch {epoch}/" not in (line := process.stderr.readline()):
        assert line


def assert_fails_with(process, phrase, timeout):
    assert process.wait(timeout) == 1
    assert phrase in process.stderr.read()


def test_torchrun_publishes_one_version_and_reports_once(topic_corpus, store):
    result = subprocess.run(
        build_torchrun_command(topic_corpus, *TRAIN_FLAGS, "--json"), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count('"digest"') == 1
    assert result.stderr.count("2 ranks") == 1
    assert store.list_versions("m") == [1]
    assert firth.describe("m").tokens == 36_000
    assert compute_topic_purity(firth.open("m")) > 0.9
    assert [*store.ensure_scratch_directory().iterdir(), *store.ensure_checkpoints_directory().iterdir()] == []


@pytest.mark.exhaustive
def test_torchrun_restarts_after_a_rank_failure(topic_corpus, store):
    command = build_torchrun_command(topic_corpus, *RESTARTABLE_FLAGS, max_restarts=1)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as agent:
        wait_for_epoch(agent, 3)
        psutil.Process(agent.pid).children()[-1].kill()
        assert "resuming" in agent.stderr.read()
        assert agent.wait() == 0
    assert store.list_versions("m") == [1]


@pytest.mark.exhaustive
def test_rank_failure_ends_the_run_and_resume_works_with_any_rank_count(topic_corpus, store, tmp_path, run_cli):
    def start_with_separate_stores(*flags):
        return start_ranks(lambda rank: [*TRAIN_FLAGS, "--store", tmp_path / "other" if rank else store.root, *flags])

    with start_with_separate_stores(topic_corpus, "--epochs", 150, "--checkpoint-every", 0) as (first, second):
        wait_for_epoch(first, 3)
        second.kill()
        assert_fails_with(first, "--resume", timeout=20)
    assert store.list_names() == []
    with start_with_separate_stores("--resume") as (first, second):
        wait_for_epoch(first, 30)
        second.send_signal(signal.SIGTERM)
        assert_fails_with(first, "with a checkpoint", timeout=20)
        assert second.wait(20) == 1
    result = run_cli("train", "--name", "m", "--resume", "--checkpoint-every", 60)
    assert result.exit_code == 0
    assert "epoch 29/" not in result.stderr
    losses = firth.describe("m").losses
    assert len(losses) == 150
    assert max(losses[2:]) < losses[0]
    assert compute_topic_purity(firth.open("m")) > 0.9


def test_ranks_with_different_options_are_rejected(topic_corpus):
    with start_ranks(lambda rank: [topic_corpus, *TRAIN_FLAGS, "--window", 3 + rank]) as processes:
        for process in processes:
            assert_fails_with(process, "differ in --window", timeout=60)


@pytest.fixture
def network_namespaces():
    """Two network namespaces, 10.77.0.1 and 10.77.0.2, connected by a virtual Ethernet pair named `veth0`."""
    names = [f"firth-{uuid.uuid4().hex[:8]}" for _ in range(2)]
    if subprocess.run(f"ip netns add {names[0]}", shell=True, capture_output=True).returncode:
        pytest.skip("needs iproute2, and permission to create network namespaces")
    try:
        commands = [f"netns add {names[1]}", f"-n {names[0]} link add veth0 type veth peer veth0 netns {names[1]}"]
        for host, name in enumerate(names, 1):
            commands += [f"-n {name} address add 10.77.0.{host}/24 dev veth0"]
            commands += [f"-n {name} link set {link} up" for link in ("veth0", "lo")]
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


@pytest.mark.exhaustive
def test_network_partition_fails_all_ranks_and_resume_completes(network_namespaces, topic_corpus, store, monkeypatch):
    def start_in_namespaces():
        prefixes = [["ip", "netns", "exec", name] for name in network_namespaces]
        return start_ranks(lambda _: [topic_corpus, *RESTARTABLE_FLAGS], prefixes, "10.77.0.1", "veth0")

    def set_link_state(state):
        subprocess.run(["ip", "-n", network_namespaces[1], "link", "set", "veth0", state], check=True)

    monkeypatch.setenv("FIRTH_RANK_TIMEOUT", "4")
    with start_in_namespaces() as processes:
        wait_for_epoch(processes[0], 3)
        set_link_state("down")
        for process in processes:
            assert_fails_with(process, "cannot be reached", timeout=30)
    set_link_state("up")
    monkeypatch.delenv("FIRTH_RANK_TIMEOUT")
    with start_in_namespaces() as processes:
        assert "resuming" in processes[0].communicate(timeout=90)[1]
        assert [process.wait(30) for process in processes] == [0, 0]
    assert store.list_versions("m") == [1]
    assert compute_topic_purity(firth.open("m")) > 0.9


@pytest.mark.gpu
@pytest.mark.parametrize("algo", ["sgns", "fasttext", "glove"])
def test_two_ranks_train_on_cuda(topic_corpus, algo):
    """The ranks use NCCL if there are two GPUs, and otherwise gloo through host memory."""
    flags = "--device", "cuda", "--algo", algo, "--tokenizer", "whitespace"
    subprocess.run(build_torchrun_command(topic_corpus, *TRAIN_FLAGS, *flags), check=True)
    assert compute_topic_purity(firth.open("m")) > 0.9
