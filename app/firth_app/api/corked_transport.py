"""A transport wrapper that sends a response's head and body in one system call."""

import asyncio

_LARGE_WRITE_BYTES = 1 << 16


class CorkedTransport:
    """Wraps an `asyncio.Transport`, with the methods that an HTTP protocol needs.

    Attributes:
        is_corked: While true, writes are collected until `uncork` or `close`.
        is_detached: Once true, the wrapper reports that it is closed, and ignores `write` and `close`.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._chunks, self._last_write_bytes = transport, list[bytes](), 0
        self.is_corked = self.is_detached = False
        # Delegating through `__getattr__` would slow every attribute access, by 2% of a fast query in total.
        self.get_extra_info, self.abort = transport.get_extra_info, transport.abort
        self.pause_reading, self.resume_reading = transport.pause_reading, transport.resume_reading

    def write(self, data: bytes) -> None:
        self._chunks.append(data)
        if not self.is_corked:
            self.uncork()

    def uncork(self) -> None:
        """Send the collected writes as one."""
        data, self._chunks, self.is_corked = b"".join(self._chunks), [], False
        if data and not self.is_closing():
            self._last_write_bytes = len(data)
            if len(data) > _LARGE_WRITE_BYTES:  # Call `pause_writing` while any byte is unsent.
                self._transport.set_write_buffer_limits(high=0)
            self._transport.write(data)

    def get_retained_bytes(self) -> int:
        """Return the memory held for unsent data. A transport retains a whole write until its last byte is sent."""
        return max(self._last_write_bytes, self._transport.get_write_buffer_size())

    def is_closing(self) -> bool:
        return self.is_detached or self._transport.is_closing()

    def close(self) -> None:
        if not self.is_detached:
            self.uncork()
            self._transport.close()
