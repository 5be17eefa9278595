"""The collective operations of the processes that train one model. All ranks must make the same calls in order."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


class ProcessGroup:
    """A group of one process, which needs no torch. `TorchProcessGroup` implements it for several."""

    rank, size = 0, 1
    local_size = 1  # the number of ranks on this machine

    def all_reduce(self, values: ArrayLike) -> NDArray[Any]:
        """Return the element-wise sum of all ranks' `values`."""
        return np.asarray(values)

    def all_gather(self, data: bytes) -> list[bytes]:
        """Return every rank's `data`, in rank order."""
        return [data]

    def broadcast(self, array: NDArray[Any]) -> None:
        """Overwrite `array` with that of rank 0."""

    def leave(self) -> None:
        """Wait until all ranks have called this. After that, one rank's failure no longer affects the others."""


SINGLE_PROCESS = ProcessGroup()
