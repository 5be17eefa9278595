"""JSON Lines logging to stderr. Entries never contain an API key, a query string, a body or other user input."""

import logging
import os
import select
import threading
import traceback
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

_MAX_QUEUED_BATCHES = 500  # about ten seconds of output under load
_FLUSH_INTERVAL_SECONDS = 0.1
_STDERR = 2


class JsonLogger:
    """A non-blocking logger. A background thread writes the lines, and they are dropped if stderr stays blocked.

    Args:
        level: The minimum level to write, "info" or "warning".
    """

    def __init__(self, level: str) -> None:
        self.is_info_enabled = level == "info"
        self._queue, self._dropped_count = deque[bytes](), 0

    def write(self, level: str, event: str, **fields: object) -> None:
        """Queue one entry, unless `level` is disabled."""
        if level != "info" or self.is_info_enabled:
            self.write_batch([{"level": level, "event": event, **fields}])

    def write_batch(self, entries: Iterable[dict[str, Any]]) -> None:
        """Queue `entries` with a common timestamp. The caller filters them by level."""
        lines = [orjson.dumps(entry)[1:] for entry in entries]
        if len(self._queue) < _MAX_QUEUED_BATCHES:
            prefix = b'{"time":"%b",' % datetime.now(UTC).isoformat(timespec="milliseconds").encode()
            self._queue += [prefix + (b"\n" + prefix).join(lines) + b"\n"] if lines else []
        else:
            self._dropped_count += len(lines)

    @contextmanager
    def run_writer(self) -> Iterator[None]:
        """Run the writer thread for the duration of the context. On exit, wait up to one second for it to flush."""
        stop_event = threading.Event()
        writer = threading.Thread(target=self._flush_until, args=(stop_event,), daemon=True)
        writer.start()
        try:
            yield
        finally:
            stop_event.set()
            writer.join(1)

    def _flush_until(self, stop_event: threading.Event) -> None:
        is_stopping = False
        while not is_stopping:
            is_stopping = stop_event.wait(_FLUSH_INTERVAL_SECONDS)
            with suppress(OSError):  # A closed pipe or a full disk cannot be reported, since the log itself failed.
                _write_lines(b"".join(self._queue.popleft() for _ in range(len(self._queue))))
            if dropped_count := self._dropped_count:
                self._dropped_count -= dropped_count
                self.write("warning", "lines dropped", count=dropped_count)


class JsonLogHandler(logging.Handler):
    """Forwards warnings and errors from `logging`, such as uvicorn's and asyncio's, to a `JsonLogger`."""

    def __init__(self, logger: JsonLogger) -> None:
        super().__init__(logging.WARNING)
        self._logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        fields = describe_exception(error) if record.exc_info and (error := record.exc_info[1]) else {}
        is_safe = record.name.startswith(("uvicorn", "firth.search"))  # Other loggers may quote user input.
        event = record.getMessage().partition("\n")[0] if is_safe else "library message"
        self._logger.write(record.levelname.lower(), event, logger=record.name, **fields)


def describe_exception(error: BaseException) -> dict[str, str | list[str]]:
    """Return the type and stack trace of `error` as log fields. The message is omitted, as it may quote user input."""
    frames = [(Path(frame.f_code.co_filename), line) for frame, line in traceback.walk_tb(error.__traceback__)]
    return {"error": type(error).__name__, "stack": [f"{file.parent.name}/{file.name}:{line}" for file, line in frames]}


def _write_lines(lines: bytes) -> None:
    """Write whole lines, up to PIPE_BUF bytes at a time. Such writes are atomic, so workers do not interleave."""
    offset = 0
    while offset < len(lines):
        end = lines.rfind(b"\n", offset, offset + select.PIPE_BUF) + 1 or lines.index(b"\n", offset) + 1
        offset += os.write(_STDERR, lines[offset:end])
