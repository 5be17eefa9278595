"""Shared helpers: argument parsing, timing, scoring and Markdown table output."""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import firth

Result = TypeVar("Result")

FIRTH_COMMAND = [sys.executable, "-m", "firth"]
SCORE_FILES = [
    "questions-words.txt",
    "msr.txt",
    *(f"wordsim/EN-{name}.txt" for name in ("WS-353-ALL", "SIMLEX-999", "MEN-TR-3k", "RW-STANFORD", "MTurk-771")),
]


@dataclass(frozen=True)
class CommandCost:
    """A command's wall-clock time and peak resident memory."""

    seconds: float
    peak_mb: float


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Return an argument parser that keeps the line breaks of `description`."""
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def make_environment(**overrides: str) -> dict[str, str]:
    """Return the environment for a subprocess, without OPENBLAS_* variables, which would slow any user of BLAS."""
    return {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")} | overrides


# A child process inherits its parent's peak memory, so each command is started by this small launcher.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[2:])
open(sys.argv[1], "w").write(str(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss))
sys.exit(status)
"""


def time_command(command: Sequence[object], stdin: Path | None = None, stdout: Path | None = None) -> CommandCost:
    """Run `command` to completion, and return its cost. Exit with its stderr if it fails."""
    with (
        tempfile.NamedTemporaryFile("r") as peak_file,
        Path(stdin or os.devnull).open("rb") as source,
        Path(stdout or os.devnull).open("wb") as sink,
    ):
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, peak_file.name, *map(str, command)]
        started = time.perf_counter()
        process = subprocess.run(launcher, stdin=source, stdout=sink, stderr=subprocess.PIPE, env=make_environment())
        seconds = time.perf_counter() - started
        if process.returncode:
            sys.exit(f"{command} failed:\n{process.stderr.decode()[-3000:]}")
        return CommandCost(seconds, int(peak_file.read()) / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def time_firth(*arguments: object) -> CommandCost:
    """Run the `firth` command with `arguments`, and return its cost."""
    return time_command([*FIRTH_COMMAND, *arguments])


def time_call(function: Callable[..., Result], *arguments: object, **options: object) -> tuple[Result, float]:
    """Call `function` once, and return its result and its time in seconds."""
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def measure_median_seconds(function: Callable[[], object], repeat_count: int) -> float:
    """Return the median time of `repeat_count` calls."""
    return statistics.median(time_call(function)[1] for _ in range(repeat_count))


def measure_mean_seconds(function: Callable[[Any], object], items: Sequence[object]) -> float:
    """Return the mean time of calling `function` on each of `items`, after one warm-up call."""
    function(items[0])
    started = time.perf_counter()
    for item in items:
        function(item)
    return (time.perf_counter() - started) / len(items)


def run_forked(function: Callable[..., None], *arguments: object) -> int:
    """Start `function` in a forked child, which avoids the import time, and return the child's pid."""
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    try:
        function(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def score_model(model: firth.Model, evaluation_directory: Path) -> float:
    """Return the mean of two analogy accuracies and five similarity correlations."""
    return model.evaluate(*(evaluation_directory / name for name in SCORE_FILES)).mean


def describe_hardware() -> str:
    """Return the CPU model, the core count and the Python version."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    name = next((line.partition(": ")[2] for line in lines if line.startswith("model name")), platform.processor())
    return f"{name}, {os.cpu_count()} cores, Python {platform.python_version()}"


def print_row(*cells: object) -> None:
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: object) -> None:
    """Start a Markdown table."""
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
