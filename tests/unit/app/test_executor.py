"""Load shedding in the bounded executor."""

import asyncio
import itertools
import threading
from types import SimpleNamespace

import pytest

from firth_app.api.executor import BoundedExecutor


def test_executor_rejects_jobs_that_would_time_out():
    async def submit_burst():
        executor = BoundedExecutor(
            1, lambda: None, queue_timeout_seconds=30, max_queue_length=100, estimated_job_seconds=10
        )
        release = threading.Event()
        jobs = [asyncio.create_task(executor.run(release.wait)) for _ in range(8)]
        await asyncio.sleep(0)
        retry_delays = [job.exception().retry_after for job in jobs if job.done()]
        release.set()
        assert retry_delays == [30] * 3
        assert await asyncio.gather(*jobs[:5]) == [True] * 5

    asyncio.run(submit_burst())


@pytest.mark.parametrize(("slow_job_count", "admitted_count"), [(1, 16), (9, 4)])
def test_one_slow_job_does_not_inflate_the_wait_estimate(monkeypatch, slow_job_count, admitted_count):
    clock = itertools.count(step=2)  # Each job is measured at two seconds.
    monkeypatch.setattr("firth_app.api.executor.time", SimpleNamespace(perf_counter=lambda: next(clock)))

    async def submit_burst():
        executor = BoundedExecutor(
            1, lambda: None, queue_timeout_seconds=5, max_queue_length=100, estimated_job_seconds=0.005
        )
        for _ in range(slow_job_count):
            await executor.run(str)
        release = threading.Event()
        jobs = [asyncio.create_task(executor.run(release.wait)) for _ in range(16)]
        await asyncio.sleep(0)
        release.set()
        return await asyncio.gather(*jobs, return_exceptions=True)

    assert asyncio.run(submit_burst()).count(True) == admitted_count
