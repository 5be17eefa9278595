"""Runs the trainer in a child process, because torch and FAISS crash in one process on macOS."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from firth.errors import InputError, TrainingError
from firth.operations.indexer.adaptation.job import ERROR_FILE, MAX_STEPS, REPORT_FILE, VECTORS_FILE, AdaptationJob
from firth.operations.indexer.adaptation_report import AdaptationReport
from firth.utils.progress import create_progress_bar

_TRAINER_MODULE = "firth_trainer.adaptation"
# Each step allocates arrays of tens of megabytes. By default, glibc maps and zeroes new pages for every one.
_DEFAULT_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 30),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "OMP_WAIT_POLICY": "passive",
}


def run_trainer(
    job: AdaptationJob, device: str, seed: int, directory: Path
) -> tuple[NDArray[np.float32], AdaptationReport]:
    """Return the adapted `job.vectors` and a report. `directory` receives temporary files.

    Raises:
        InputError: `device` is not available.
        TrainingError: The child process failed.
    """
    job.save(directory)
    command = [sys.executable, "-P", "-m", _TRAINER_MODULE, str(directory), device, str(seed)]
    env, log_path = _DEFAULT_ENVIRONMENT | os.environ, directory / "stderr.txt"
    with (
        log_path.open("wb") as log,
        create_progress_bar("adapting", MAX_STEPS * (job.has_text_stage + job.has_pair_stage), " steps") as bar,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, env=env) as child,
    ):
        assert child.stdout is not None
        try:
            while child.stdout.read(1):
                bar.update()
        except BaseException:
            child.kill()
            raise
    if child.returncode:
        reason = log_path.read_text(errors="replace").strip().rpartition("\n")[2]
        raise TrainingError(
            f"Adaptation failed with exit status {child.returncode}, and nothing was published. {reason}".strip()
        )
    if (directory / ERROR_FILE).exists():
        raise InputError((directory / ERROR_FILE).read_text(encoding="utf-8"))
    return np.load(directory / VECTORS_FILE), AdaptationReport.model_validate_json(
        (directory / REPORT_FILE).read_bytes()
    )
