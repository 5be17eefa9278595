"""The CPUs and memory available to this process, within the cgroup limits of a container or a systemd unit."""

import math
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

_PROC_DIRECTORY = Path("/proc/self")


def get_cpu_count() -> int:
    """Return the number of CPUs in the affinity mask, or the cgroup CPU quota rounded up if that is smaller."""
    return min([_count_schedulable_cpus(), *_read_cpu_quotas()])


def get_memory_limit() -> int:
    """Return the machine's physical memory in bytes, or the cgroup memory limit if that is smaller."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for directory in _find_cgroup_directories("memory"):
        limits += _read_integers(directory, "memory.max", "memory.limit_in_bytes")
    return min(limits)


def limit_native_thread_pools() -> None:
    """Apply the CPU quota to BLAS and OpenMP, which size their thread pools by the affinity mask alone.

    This affects the whole process and its children, so only the command calls it. OMP_NUM_THREADS takes precedence.
    """
    cpu_count = get_cpu_count()
    if cpu_count < _count_schedulable_cpus() and "OMP_NUM_THREADS" not in os.environ:
        from threadpoolctl import threadpool_limits

        os.environ["OMP_NUM_THREADS"] = str(cpu_count)  # for libraries that are loaded later
        threadpool_limits(cpu_count)


def _count_schedulable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache  # Single queries call get_cpu_count.
def _read_cpu_quotas() -> tuple[int, ...]:
    settings = (
        _read_integers(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        for directory in _find_cgroup_directories("cpu")
    )
    # An unlimited cgroup has a period but no quota.
    return tuple(math.ceil(setting[0] / setting[1]) for setting in settings if len(setting) == 2)


def _find_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield this process's cgroup and its visible ancestors, whose limits also apply, under cgroup v1 and v2."""
    memberships = (line.split(":", 2) for line in _read_file(_PROC_DIRECTORY / "cgroup").splitlines())
    # The v2 hierarchy has an empty controller list.
    cgroups = {name: PurePosixPath(path) for _, names, path in memberships for name in names.split(",")}
    for line in _read_file(_PROC_DIRECTORY / "mountinfo").splitlines():
        mount_fields, _, filesystem_fields = line.partition(" - ")
        filesystem, *_, options = filesystem_fields.split(" ")
        if filesystem == "cgroup2" or (filesystem == "cgroup" and controller in options.split(",")):
            root, mount_point = mount_fields.split(" ")[3:5]
            cgroup = cgroups.get("" if filesystem == "cgroup2" else controller)
            if cgroup and cgroup.is_relative_to(root):
                relative_path = cgroup.relative_to(root)
                yield from (Path(mount_point, path) for path in (relative_path, *relative_path.parents))


def _read_integers(directory: Path, *file_names: str) -> list[int]:
    """Return the values in those files that exist, without "max" and "-1", which mean unlimited."""
    return [int(value) for name in file_names for value in _read_file(directory / name).split() if value.isdecimal()]


def _read_file(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
