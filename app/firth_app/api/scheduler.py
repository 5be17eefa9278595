"""Runs each query on the event loop or in a thread pool by its cost, so that slow queries never delay fast ones."""

import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import orjson
from pydantic import BaseModel

from firth.core.embeddings import Embeddings
from firth.core.requests import QueryRequest, Weighting
from firth.core.text_encoding import EncodedTexts
from firth.errors import UnknownWordError
from firth.queries.cost_limits import MAX_INLINE_COST, MAX_MEDIUM_COST
from firth.queries.registry import get_spec
from firth.queries.spec import QueryResult, add_suggestions
from firth.search.batching import BatchSearcher
from firth.utils.concurrency import disable_faiss_threading, lower_thread_priority
from firth.utils.resources import get_cpu_count
from firth_app.api import batcher
from firth_app.api.batcher import SearchBatcher
from firth_app.api.executor import BoundedExecutor, SlowJobSerializer
from firth_app.api.settings import ServerSettings
from firth_app.api.text_batcher import TextBatcher

ResultT = TypeVar("ResultT")

_SLOW_SEARCH_FACTOR = 2  # A search is slow if its estimated time exceeds that of a typical one by this factor.


class QueryScheduler:
    """The thread pools of one worker process. Call its coroutines from the event loop only."""

    def __init__(self, settings: ServerSettings) -> None:
        timeout, max_requests, cpu_count = settings.max_wait_seconds, settings.max_requests, get_cpu_count()
        # Medium tasks mostly hold the GIL, so a second thread would only contend for it.
        self._medium_tasks = BoundedExecutor(1, disable_faiss_threading, timeout, max_requests, 0.005)
        self._native_tasks = BoundedExecutor(min(4, cpu_count), disable_faiss_threading, timeout, max_requests, 0.001)
        # Large tasks may occupy only half of the request slots, which keeps the rest for fast requests.
        self._large_tasks = BoundedExecutor(2, lower_thread_priority, timeout, max_requests // 2, 0.2)
        self._serializer, self._text_batcher = SlowJobSerializer(), TextBatcher()
        # Fast searches load the event loop as much as their own threads, so they leave one core for it.
        self._fast_searches = SearchBatcher(min(2, max(1, cpu_count - 1)), 8, disable_faiss_threading, timeout)
        self._typical_searches = SearchBatcher(min(8, cpu_count), 4, disable_faiss_threading, timeout)
        self._slow_searches = SearchBatcher(min(4, cpu_count), 32, lower_thread_priority, timeout)

    def close(self) -> None:
        """Cancel the queued tasks, and wait for the running ones."""
        batchers = (self._fast_searches, self._typical_searches, self._slow_searches)
        for executor in (self._medium_tasks, self._native_tasks, self._large_tasks):
            executor.pool.shutdown(cancel_futures=True)
        for search_batcher in batchers:
            search_batcher.pool.shutdown(cancel_futures=True)

    async def execute_query(self, versions: list[Embeddings], request: QueryRequest) -> bytes:
        """Run a registered query, and return its response as JSON.

        Args:
            versions: The queried version, followed by one version for each of `request.refs`.
            request: The validated request.

        Raises:
            BusyError: The queue for requests of this cost is full.
            FirthError: The handler's error.
        """
        spec, embeddings = get_spec(type(request)), versions[0]
        cost = spec.estimate_cost(embeddings, request)
        try:
            if spec.plan is None:
                return await self.run_task(cost, lambda: _serialize(spec.execute(versions, request)))
            plan = await self.run_task(cost, spec.plan, embeddings, request)
            searcher = plan.searcher
            seconds = searcher.estimate_seconds(plan.search)
            result = await self._select_batcher(searcher, seconds).submit(searcher, plan.search, seconds)
            return _serialize(await self.run_task(cost, plan.build_response, result))
        except UnknownWordError as error:
            await self.run_task(MAX_MEDIUM_COST, add_suggestions, error, versions)
            raise

    async def run_task(self, cost: int, task: Callable[..., ResultT], *arguments: object) -> ResultT:
        """Return `task(*arguments)`, computed on the event loop or in the thread pool for its cost.

        Args:
            cost: The estimated running time, in the unit defined in `firth.queries.cost_limits`.
            task: The function to call.
            *arguments: Its arguments.

        Raises:
            BusyError: That pool's queue is full.
        """
        if cost <= MAX_INLINE_COST:
            self._serializer.last_fast_request_time = time.monotonic()
            return task(*arguments)
        if cost <= MAX_MEDIUM_COST:
            return await self._medium_tasks.run(task, *arguments)
        return await self._large_tasks.run(self._serializer.run, task, *arguments)

    def run_native_task(self, cost: int, task: Callable[[], ResultT]) -> Awaitable[ResultT]:
        """Like `run_task`, for a task that mostly runs without the GIL, so that several can run in parallel."""
        if MAX_INLINE_COST < cost <= MAX_MEDIUM_COST:
            return self._native_tasks.run(task)
        return self.run_task(cost, task)

    def encode_inline(self, embeddings: Embeddings, texts: list[str], weighting: Weighting) -> Awaitable[EncodedTexts]:
        """Encode `texts`, which cost at most `MAX_INLINE_COST`, in one batch with other such requests."""
        self._serializer.last_fast_request_time = time.monotonic()
        return self._text_batcher.encode(embeddings, texts, weighting)

    def _select_batcher(self, searcher: BatchSearcher[Any, Any], seconds: float) -> SearchBatcher:
        if seconds <= batcher.MAX_INLINE_SECONDS:
            return self._fast_searches
        is_slow = seconds > searcher.typical_seconds * _SLOW_SEARCH_FACTOR
        return self._slow_searches if is_slow else self._typical_searches


def _serialize(result: QueryResult) -> bytes:
    return orjson.dumps(result, default=BaseModel.model_dump)
