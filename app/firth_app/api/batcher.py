"""Dynamic batching of searches."""

import asyncio
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from firth.search.batching import BatchJob, BatchSearcher, QueryT, ResultT
from firth_app.api.executor import make_overload_error

# Dispatching to a thread costs about 0.1 ms, so a batch that is estimated at no more than this runs on the event loop.
MAX_INLINE_SECONDS = 0.0005


class _QueuedSearch(NamedTuple):
    searcher: BatchSearcher[Any, Any]
    search: object
    estimated_seconds: float
    future: asyncio.Future[Any]


class SearchBatcher:
    """Searches queued while all threads are busy run as one batch. A search is never delayed to fill a batch.

    Args:
        thread_count: The number of threads.
        max_batch_size: The maximum number of searches in a batch.
        initializer: Called once in each thread.
        queue_timeout_seconds: The maximum estimated wait at which a search is still accepted.
    """

    def __init__(
        self, thread_count: int, max_batch_size: int, initializer: Callable[[], None], queue_timeout_seconds: float
    ) -> None:
        self.pool = ThreadPoolExecutor(thread_count, initializer=initializer)
        self._thread_count, self._max_batch_size = thread_count, max_batch_size
        self._queue: deque[_QueuedSearch] = deque()
        self._running_count = 0
        self._queue_timeout_seconds, self._queued_seconds = queue_timeout_seconds, 0.0

    def submit(
        self, searcher: BatchSearcher[QueryT, ResultT], search: QueryT, estimated_seconds: float
    ) -> asyncio.Future[ResultT]:
        """Queue a search that is expected to take `estimated_seconds`, and return the future for its result.

        Raises:
            BusyError: The estimated wait exceeds `queue_timeout_seconds`.
        """
        if (wait_seconds := self._queued_seconds / self._thread_count) > self._queue_timeout_seconds:
            raise make_overload_error(wait_seconds)
        loop = asyncio.get_running_loop()
        self._queued_seconds += estimated_seconds
        self._queue.append(_QueuedSearch(searcher, search, estimated_seconds, future := loop.create_future()))
        if len(self._queue) == self._max_batch_size:
            self._start_batches()
        elif len(self._queue) == 1 and self._running_count < self._thread_count:
            loop.call_soon(self._start_batches)  # Requests that have already arrived can join the batch.
        return future

    def _start_batches(self) -> None:
        # One extra batch is submitted if it is full, so that a thread can start it without waiting for the event loop.
        while self._queue and self._running_count < self._thread_count + (len(self._queue) >= self._max_batch_size):
            batch = self._dequeue_batch()
            try:
                job = batch[0].searcher.create_job([item.search for item in batch])
            except Exception as error:
                _resolve_futures(batch, error)
                continue
            if not self._running_count and sum(item.estimated_seconds for item in batch) <= MAX_INLINE_SECONDS:
                _resolve_futures(batch, _run_job(job))
            else:
                self._running_count += 1
                self.pool.submit(self._run_in_thread, asyncio.get_running_loop(), batch, job)

    def _dequeue_batch(self) -> list[_QueuedSearch]:
        """Remove and return the oldest search, with later searches of the same version."""
        searcher, batch, skipped = self._queue[0].searcher, list[_QueuedSearch](), list[_QueuedSearch]()
        while self._queue and len(batch) < self._max_batch_size and len(skipped) < 4 * self._max_batch_size:
            item = self._queue.popleft()
            (batch if item.searcher is searcher else skipped).append(item)
        self._queue.extendleft(reversed(skipped))
        self._queued_seconds -= sum(item.estimated_seconds for item in batch)
        return batch

    def _run_in_thread(self, loop: asyncio.AbstractEventLoop, batch: list[_QueuedSearch], job: BatchJob[Any]) -> None:
        loop.call_soon_threadsafe(self._finish_batch, batch, _run_job(job))

    def _finish_batch(self, batch: list[_QueuedSearch], outcome: BatchJob[Any] | Exception) -> None:
        self._running_count -= 1
        self._start_batches()
        _resolve_futures(batch, outcome)


def _run_job(job: BatchJob[Any]) -> BatchJob[Any] | Exception:
    try:
        job.run()
    except Exception as error:
        return error
    return job


def _resolve_futures(batch: list[_QueuedSearch], outcome: BatchJob[Any] | Exception) -> None:
    """Set each search's result. If the job failed, set its exception on every future in the batch."""
    try:
        if isinstance(outcome, Exception):
            raise outcome
        for item, result in zip(batch, outcome.get_results(), strict=True):
            if not item.future.done():
                item.future.set_result(result)
    except Exception as error:
        for item in batch:
            if not item.future.done():
                item.future.set_exception(error)
