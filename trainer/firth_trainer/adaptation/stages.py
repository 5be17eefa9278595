"""Runs a job's two stages: the collection's text, and then the user's pairs."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from firth.operations.indexer.adaptation.job import AdaptationJob
from firth.operations.indexer.adaptation_report import AdaptationReport
from firth_trainer.adaptation.tasks import ClozeTask, PairTask
from firth_trainer.adaptation.tuning import compute_reciprocal_ranks, is_significant_gain, tune_vectors
from firth_trainer.device_checks import check_device, has_cuda_memory

_GPU_TABLE_COPIES, _GPU_WORKING_BYTES = 8, 1e9


def adapt_vectors(
    job: AdaptationJob, device: str, seed: int, on_step: Callable[[], object] = lambda: None
) -> tuple[NDArray[np.float32], AdaptationReport]:
    """Return the adapted `job.vectors` and a report. If no stage helps, the vectors are unchanged.

    Raises:
        InputError: `device` is a GPU that PyTorch cannot use.
    """
    check_device(device)
    if device == "auto":
        device = "cuda" if has_cuda_memory(_GPU_TABLE_COPIES * job.vectors.nbytes + _GPU_WORKING_BYTES) else "cpu"
    report = AdaptationReport(applied=False, device=device, seed=seed)
    vectors = original = torch.from_numpy(job.vectors).to(device)
    text_rng, pair_rng = np.random.default_rng(seed).spawn(2)
    if job.has_text_stage:
        vectors, report.text = tune_vectors(ClozeTask(job, text_rng), vectors, on_step)
    if job.has_pair_stage:
        task = PairTask(job, pair_rng)
        losses = compute_reciprocal_ranks(task, original) - compute_reciprocal_ranks(task, vectors)
        if report.text and is_significant_gain(losses, 2):  # Real queries are better evidence than spans.
            vectors, report.text.steps, report.text.mrr_after = original, 0, report.text.mrr_before
        vectors, report.pairs = tune_vectors(task, vectors, on_step)
    report.applied = vectors is not original
    return vectors.cpu().numpy(), report
