"""A rate limiter that all workers share."""

import fcntl
import math
import mmap
import time
from pathlib import Path
from zlib import crc32

from firth_app.api.settings import RequestRate

_ADDRESS_SLOT_COUNT = 1 << 20  # Addresses whose hashes collide share a bucket.
_SLOT_BYTES = 8


class RateLimiter:
    """A token bucket for each client, implemented with the generic cell rate algorithm (one timestamp per client).

    Args:
        rate: The sustained rate. The burst size is `rate.requests`.
        key_count: The number of API keys, each of which has its own bucket.
        workers_directory: Where workers share the timestamps in a memory-mapped file. None for a single process.
    """

    def __init__(self, rate: RequestRate, key_count: int, workers_directory: Path | None) -> None:
        self.rate, self._period_ns = rate, rate.seconds * 10**9
        self._interval_ns = self._period_ns // rate.requests
        size = (_ADDRESS_SLOT_COUNT + key_count + 1) * _SLOT_BYTES
        self._file = workers_directory and (workers_directory / "rates").open("a+b")
        if self._file:
            self._file.truncate(size)
        self._arrival_times = memoryview(mmap.mmap(self._file.fileno() if self._file else -1, size)).cast("q")

    def acquire(self, client: int | str) -> int:
        """Take one token from a client's bucket.

        Args:
            client: The 1-based number of an API key, or an IP address.

        Returns:
            0 if the request is admitted, and otherwise the seconds until the next token.
        """
        slot = _ADDRESS_SLOT_COUNT + client if isinstance(client, int) else crc32(client.encode()) % _ADDRESS_SLOT_COUNT
        if self._file:
            fcntl.flock(self._file, fcntl.LOCK_EX)
        now = time.monotonic_ns()  # This clock is system-wide, so processes can compare its values.
        arrival_time = max(self._arrival_times[slot], now) + self._interval_ns
        if (wait_ns := arrival_time - now - self._period_ns) <= 0:
            self._arrival_times[slot] = arrival_time
        if self._file:
            fcntl.flock(self._file, fcntl.LOCK_UN)
        return 0 if wait_ns <= 0 else math.ceil(wait_ns / 1e9)
