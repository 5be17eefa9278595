"""Deferring SIGINT and SIGTERM until a checkpoint can be saved."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def defer_stop_signals() -> Iterator[threading.Event]:
    """Yield an event that the first signal sets. A second signal raises `KeyboardInterrupt` immediately."""
    stop_requested = threading.Event()

    def handle_signal(*_: object) -> None:
        if stop_requested.is_set():
            raise KeyboardInterrupt
        stop_requested.set()

    is_main_thread = threading.current_thread() is threading.main_thread()  # Only that thread may install handlers.
    previous_handlers = {number: signal.signal(number, handle_signal) for number in _STOP_SIGNALS if is_main_thread}
    try:
        yield stop_requested
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
