"""The child process of `firth index`. It writes one byte to standard output after each step."""

import gc
import os
import sys
from pathlib import Path

import numpy as np

from firth.errors import InputError
from firth.operations.indexer.adaptation.job import ERROR_FILE, REPORT_FILE, VECTORS_FILE, AdaptationJob
from firth.utils.resources import get_cpu_count

_MAX_THREADS = 8


def run_job(directory: Path, device: str, seed: int) -> None:
    """Read the job in `directory`, and write its results there."""
    gc.disable()  # Importing torch would trigger many full collections, which free nothing.
    import torch

    from firth_trainer.adaptation.stages import adapt_vectors

    gc.freeze()
    gc.enable()
    # A step is limited by memory bandwidth and vector units, which the two hardware threads of a core share.
    torch.set_num_threads(min(max(get_cpu_count() // 2, 1), _MAX_THREADS))
    try:
        # If the parent process has been killed, the write fails and ends this one.
        vectors, report = adapt_vectors(AdaptationJob.load(directory), device, seed, lambda: os.write(1, b"."))
    except InputError as error:
        (directory / ERROR_FILE).write_text(str(error), encoding="utf-8")
    else:
        np.save(directory / VECTORS_FILE, vectors)
        (directory / REPORT_FILE).write_text(report.model_dump_json(), encoding="utf-8")


if __name__ == "__main__":
    run_job(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]))
    os._exit(0)  # Skip the interpreter's shutdown, which is slow once torch is loaded.
