"""The interface through which the server and the batch queries run many searches together."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, Protocol, TypeVar

QueryT = TypeVar("QueryT")
ResultT = TypeVar("ResultT")


class BatchJob(Protocol[ResultT]):
    """A prepared batch of searches.

    The server calls `run` on a worker thread. It creates the job and calls `get_results` on its event loop, so those
    two steps must be short.
    """

    def run(self) -> None:
        """Execute the searches, mostly without the GIL."""

    def get_results(self) -> list[ResultT]:
        """Return the results in the order of the queries. `run` must have finished."""


class BatchSearcher(ABC, Generic[QueryT, ResultT]):
    """Searches one version. Subclasses must be thread-safe."""

    @property
    @abstractmethod
    def typical_seconds(self) -> float:
        """The estimated time of an unfiltered search with the default k."""

    @abstractmethod
    def estimate_seconds(self, query: QueryT) -> float:
        """Return a rough estimate of the time that `query` takes on one core."""

    @abstractmethod
    def create_job(self, queries: Sequence[QueryT]) -> BatchJob[ResultT]:
        """Prepare `queries` to run as one batch."""

    def search(self, queries: Sequence[QueryT]) -> list[ResultT]:
        """Return one result for each of `queries`, in order.

        Raises:
            DamagedVersionError: A vector is not finite, or an index file does not match its checksum.
        """
        job = self.create_job(queries)
        job.run()
        return job.get_results()
