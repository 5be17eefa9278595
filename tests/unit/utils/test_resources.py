"""Default thread counts and memory checks follow cgroup limits."""

import os

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from firth.utils import resources
from firth_trainer.config.options import TrainingOptions
from tests.support.helpers import assert_rejected

PHYSICAL_MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
V1_MOUNTS = [("/docker/a", "cpu", "cgroup", "rw,cpu,cpuacct"), ("/docker/a", "memory", "cgroup", "rw,memory")]
V1_MEMBERSHIP = "4:memory:/docker/a\n3:cpuset:/\n2:cpu,cpuacct:/docker/a\n0::/\n"
V2_MOUNTS = [("/", "", "cgroup2", "rw,nsdelegate")]


@pytest.fixture
def set_cgroups(tmp_path, monkeypatch):
    """Simulate the cgroup files of a machine with 64 CPUs."""

    def write_files(membership, mounts, files):
        mount_lines = [
            f"36 27 0:32 {root} {tmp_path / directory} rw shared:4 - {filesystem} {filesystem} {options}\n"
            for root, directory, filesystem, options in [("/", "other", "tmpfs", "rw"), *mounts]
        ]
        for name, content in {"cgroup": membership, "mountinfo": "".join(mount_lines), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(content)
        resources._read_cpu_quotas.cache_clear()

    monkeypatch.setattr(resources, "_PROC_DIRECTORY", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    yield write_files
    resources._read_cpu_quotas.cache_clear()


@pytest.mark.parametrize(
    ("membership", "mounts", "files", "expected"),
    [
        pytest.param("", [], {}, (64, PHYSICAL_MEMORY), id="no-cgroups"),
        pytest.param(
            "0::/\n", V2_MOUNTS, {"cpu.max": "max 100000\n", "memory.max": "max\n"}, (64, PHYSICAL_MEMORY), id="v2-max"
        ),
        pytest.param(
            "0::/\n", V2_MOUNTS, {"cpu.max": "250000 100000\n", "memory.max": "5000\n"}, (3, 5000), id="v2-container"
        ),
        pytest.param(
            "0::/jobs/a:1\n",
            V2_MOUNTS,
            {"jobs/cpu.max": "10000 100000", "jobs/a:1/cpu.max": "400000 100000", "jobs/a:1/memory.max": "7000"},
            (1, 7000),
            id="v2-ancestor",
        ),
        pytest.param(
            V1_MEMBERSHIP,
            V1_MOUNTS,
            {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "50000", "memory/memory.limit_in_bytes": "900"},
            (4, 900),
            id="v1-container",
        ),
        pytest.param(
            V1_MEMBERSHIP,
            V1_MOUNTS,
            {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "1", "memory/memory.limit_in_bytes": str(2**63)},
            (64, PHYSICAL_MEMORY),
            id="v1-unlimited",
        ),
    ],
)
def test_limits_are_read_from_both_cgroup_versions(set_cgroups, membership, mounts, files, expected):
    set_cgroups(membership, mounts, files)
    assert (resources.get_cpu_count(), resources.get_memory_limit()) == expected


def test_default_thread_count_follows_cpu_quota(set_cgroups):
    set_cgroups("0::/\n", V2_MOUNTS, {"cpu.max": "300000 100000", "memory.max": "800000000"})
    assert TrainingOptions().threads == 3


def test_tables_larger_than_the_memory_limit_are_rejected(set_cgroups, run_cli, topic_corpus, store):
    set_cgroups("0::/\n", V2_MOUNTS, {"cpu.max": "100000 100000", "memory.max": "100000000"})
    assert_rejected(run_cli("train", topic_corpus, "--name", "m", "--dim", 100_000), store, "container has 0.1 GB")


def test_blas_and_openmp_follow_the_cpu_quota(set_cgroups, monkeypatch):
    set_cgroups("0::/\n", V2_MOUNTS, {"cpu.max": "100000 100000"})
    monkeypatch.setattr(os, "environ", {})
    with threadpool_limits(2):
        resources.limit_native_thread_pools()
        assert {library["num_threads"] for library in threadpool_info()} == {1}
    assert os.environ == {"OMP_NUM_THREADS": "1"}
