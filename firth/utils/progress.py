"""Log messages and progress bars of long operations.

The library prints nothing itself. Messages go to the logger `firth`, and progress bars are hidden until the
application calls `set_progress_callback`.
"""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn, TypeAlias

if TYPE_CHECKING:
    from tqdm import tqdm  # Imported lazily at run time, because queries do not need it.

ProgressBar: TypeAlias = "tqdm[NoReturn]"

logger = logging.getLogger("firth")
_progress_callback: Callable[..., ProgressBar] | None = None


def set_progress_callback(callback: Callable[..., ProgressBar] | None) -> None:
    """Set the function that creates progress bars, for all threads.

    Args:
        callback: Called with the keywords `desc`, `total` (None if unknown) and `unit`, and returns a tqdm bar.
            `tqdm.auto.tqdm` is a valid value. None hides progress bars.
    """
    global _progress_callback
    _progress_callback = callback


def create_progress_bar(label: str, total: float, unit: str) -> ProgressBar:
    """Create a progress bar, to be used as a context manager.

    Args:
        label: The name of the operation.
        total: The amount of work in `unit`, or 0 if unknown.
        unit: The suffix of the rate, such as "B" or " words".

    Returns:
        The bar. Its `disable` attribute is true if it is hidden; long operations then call `log_progress` instead.
    """
    from tqdm import tqdm

    return _progress_callback(desc=label, total=total or None, unit=unit) if _progress_callback else tqdm(disable=True)


def log_progress(message: str) -> None:
    """Log the status of an operation at level INFO."""
    logger.info(message, stacklevel=2)


def log_warning(message: str) -> None:
    """Log at level WARNING that input was skipped or inferred, or that a result is degraded."""
    logger.warning(message, stacklevel=2)


def format_rate_and_eta(done: float, total: float, seconds: float, unit: str) -> str:
    """Format the throughput and remaining time after `done` of `total` units, as in "1.2M words/s, 00:35 left"."""
    from tqdm import tqdm

    rate = done / max(seconds, 1e-9)
    remaining_seconds = max(0, total - done) / rate if rate else 0
    return f"{tqdm.format_sizeof(rate)} {unit}/s, {tqdm.format_interval(remaining_seconds)} left"
