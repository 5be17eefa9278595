"""A limit on the memory that a worker's connections buffer for slow clients."""

from collections import OrderedDict
from typing import Generic, TypeVar

ConnectionT = TypeVar("ConnectionT")


class BufferBudget(Generic[ConnectionT]):
    """Tracks buffered bytes per connection, and evicts the oldest connections when the total exceeds `max_bytes`.

    Rejecting new connections instead would let stalled clients block all others.
    """

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._total_bytes = max_bytes, 0
        self._sizes: OrderedDict[ConnectionT, int] = OrderedDict()

    def reserve(self, connection: ConnectionT, size: int) -> list[ConnectionT]:
        """Set the number of bytes that `connection` holds, and return the connections that the caller must close."""
        self._total_bytes += size - self._sizes.get(connection, 0)
        self._sizes[connection] = size
        evicted = []
        while self._total_bytes > self._max_bytes:
            evicted.append(oldest := next(iter(self._sizes)))
            self.release(oldest)
        return evicted

    def release(self, connection: ConnectionT) -> None:
        """Remove the reservation of `connection`, if it has one."""
        self._total_bytes -= self._sizes.pop(connection, 0)
