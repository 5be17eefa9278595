"""A thread pool with a bounded queue and a queue timeout, for slow queries."""

import asyncio
import math
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from firth.errors import BusyError

ResultT = TypeVar("ResultT")

_MAX_RETRY_AFTER_SECONDS = 30
_DURATION_WINDOW_SIZE = 9
_MAX_LOCK_HOLD_SECONDS = 1.0  # After this time, a running job no longer blocks the next one.
_IDLE_SECONDS = 0.1


def make_overload_error(wait_seconds: float) -> BusyError:
    """Return the error for a full queue, with the estimated `wait_seconds` as its retry delay."""
    retry_after = min(math.ceil(wait_seconds), _MAX_RETRY_AFTER_SECONDS)
    return BusyError(f"The queue for this kind of query is full. Try again in {retry_after} s.", retry_after)


@dataclass
class BoundedExecutor:
    """A thread pool that rejects jobs which would not start in time.

    Attributes:
        thread_count: The number of threads.
        initializer: Called once in each thread.
        queue_timeout_seconds: The maximum time that a job waits for a thread.
        max_queue_length: The maximum number of waiting jobs.
        estimated_job_seconds: The expected duration of a job. It is updated from the most recent jobs.
    """

    thread_count: int
    initializer: Callable[[], None]
    queue_timeout_seconds: float
    max_queue_length: int
    estimated_job_seconds: float

    def __post_init__(self) -> None:
        self.pool, self._pending_count = ThreadPoolExecutor(self.thread_count, initializer=self.initializer), 0
        self._recent_durations = deque([self.estimated_job_seconds] * _DURATION_WINDOW_SIZE, _DURATION_WINDOW_SIZE)

    async def run(self, function: Callable[..., ResultT], *arguments: Any) -> ResultT:
        """Return `function(*arguments)`, computed in a thread.

        Raises:
            BusyError: The queue is full, or the estimated or actual wait exceeds `queue_timeout_seconds`.
        """
        queue_length = self._pending_count - self.thread_count
        wait_seconds = queue_length * self.estimated_job_seconds / self.thread_count
        if queue_length > 0 and (wait_seconds > self.queue_timeout_seconds or queue_length >= self.max_queue_length):
            raise make_overload_error(wait_seconds)
        future = self.pool.submit(self._run_timed, function, arguments)
        # `cancel` has no effect on a job that has started.
        timer = asyncio.get_running_loop().call_later(self.queue_timeout_seconds, future.cancel)
        self._pending_count += 1
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise make_overload_error(self.queue_timeout_seconds) from None
        finally:
            self._pending_count -= 1
            timer.cancel()

    def _run_timed(self, function: Callable[..., ResultT], arguments: tuple[Any, ...]) -> ResultT:
        start_time = time.perf_counter()
        try:
            return function(*arguments)
        finally:
            self._recent_durations.append(time.perf_counter() - start_time)
            # Exclude the slowest job: an import or a cold file read does not predict the duration of later jobs.
            self.estimated_job_seconds = sum(sorted(self._recent_durations)[:-1]) / (_DURATION_WINDOW_SIZE - 1)


class SlowJobSerializer:
    """Runs slow jobs one at a time while fast requests are arriving.

    With few cores, one slow job can preempt another that holds the GIL, which then blocks the event loop.

    Attributes:
        last_fast_request_time: The `time.monotonic()` of the latest fast request. The caller updates it.
    """

    def __init__(self) -> None:
        self.last_fast_request_time = 0.0
        self._lock, self._acquire_time = threading.Lock(), 0.0

    def run(self, function: Callable[..., ResultT], *arguments: Any) -> ResultT:
        """Return `function(*arguments)`. Under load, first wait for the running job, for at most one second."""
        now = time.monotonic()
        is_idle = now - self.last_fast_request_time >= _IDLE_SECONDS
        timeout = 0 if is_idle else max(0, self._acquire_time + _MAX_LOCK_HOLD_SECONDS - now)
        if not self._lock.acquire(timeout=timeout):
            return function(*arguments)
        try:
            self._acquire_time = time.monotonic()
            return function(*arguments)
        finally:
            self._lock.release()
