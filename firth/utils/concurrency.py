"""Thread pools and thread limits. NumPy, FAISS and the training kernels release the GIL, so threads run in parallel."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from functools import cached_property
from typing import Any, TypeVar

from firth.utils.progress import create_progress_bar
from firth.utils.resources import get_cpu_count

Item = TypeVar("Item")
Result = TypeVar("Result")


def disable_faiss_threading() -> None:
    """Limit FAISS calls from the current thread to one OpenMP thread, if FAISS is loaded."""
    if "faiss" in sys.modules:
        import faiss  # This blocks if another thread is still importing it.

        faiss.omp_set_num_threads(1)


def lower_thread_priority() -> None:
    """Make the current thread a background worker: single-threaded FAISS and, on Linux, a lower priority.

    Only Linux has a nice value per thread.
    """
    disable_faiss_threading()
    if sys.platform == "linux":
        os.nice(10)


class _BlasThreadLimit:
    """A context manager that limits BLAS to one thread. The limit is process-wide, so it is reference-counted."""

    def __init__(self) -> None:
        self._lock, self._entry_count = threading.Lock(), 0

    @cached_property
    def _controller(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()  # Scanning the loaded libraries takes milliseconds.

    def __enter__(self) -> None:
        with self._lock:
            self._entry_count += 1
            if self._entry_count == 1:
                self._limit = self._controller.limit(limits=1, user_api="blas")

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if not self._entry_count:
                self._limit.restore_original_limits()


SINGLE_THREADED_BLAS = _BlasThreadLimit()


def thread_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    thread_count: int,
    initializer: Callable[[], None] | None = None,
) -> Generator[Result]:
    """Yield `function(item)` for each of `items`, in order, computed on `thread_count` threads.

    About two items per thread are queued at a time, so memory is bounded and Ctrl-C takes effect promptly.
    `initializer` runs once in each thread.
    """
    with ThreadPoolExecutor(thread_count, initializer=initializer) as pool:
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * thread_count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], label: str | None = None) -> list[Result]:
    """Return `function(item)` for each of `items`, computed on one thread per CPU. `label` enables a progress bar.

    BLAS and FAISS are limited to one thread per call, to avoid oversubscription.
    """
    results = []
    with SINGLE_THREADED_BLAS, create_progress_bar(label, len(items), " blocks") if label else nullcontext() as bar:
        for result in thread_map(function, items, get_cpu_count(), disable_faiss_threading):
            results.append(result)
            if bar is not None:
                bar.update()
    return results
