"""Output of the library's log messages and progress bars on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from firth.utils.progress import ProgressBar, logger, set_progress_callback
from firth_app.cli.flags import replace_parameters


class _StderrHandler(logging.Handler):
    def __init__(self, commands: tuple[click.Command, ...]) -> None:
        super().__init__()
        self._commands = commands  # Worker threads log too, and have no click context.

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        # sys.stderr is read on each call, because ranks other than 0 redirect it.
        tqdm.write(replace_parameters(record.getMessage(), *self._commands), file=sys.stderr)


def _create_terminal_bar(desc: str, total: float | None, unit: str) -> ProgressBar:
    """Create a progress bar that is visible only if standard error is a terminal."""
    from tqdm import tqdm

    layout = "{desc} {percentage:3.0f}% |{bar}| {rate_fmt}, {remaining} left" if total else None
    style: dict[str, Any] = {"unit_scale": True, "leave": False, "dynamic_ncols": True, "bar_format": layout}
    return tqdm(desc=desc, total=total, unit=unit, disable=None, **style)


@contextmanager
def report_to_stderr(commands: tuple[click.Command, ...]) -> Iterator[None]:
    """Print log messages and progress bars inside the block, with parameters replaced by the flags of `commands`."""
    handler, level, propagate = _StderrHandler(commands), logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # A root handler installed by a dependency would print each message again.
    set_progress_callback(_create_terminal_bar)
    try:
        yield
    finally:
        set_progress_callback(None)
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
