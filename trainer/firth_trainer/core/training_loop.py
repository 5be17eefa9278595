"""The training loop: progress reports, divergence checks, per-epoch scores, and the points for checkpoints."""

import math
import operator
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from firth.errors import TrainingError
from firth.utils.concurrency import thread_map
from firth.utils.progress import create_progress_bar, format_rate_and_eta, log_progress
from firth_trainer.config.options import GradientOptions, TrainingOptions
from firth_trainer.core.base_trainer import Job, JobResult, Trainer

ScoreFunction = Callable[[], dict[str, float]]  # evaluates the current tables

_LOG_INTERVAL_SECONDS = 30
_PAGE_RELEASE_INTERVAL_SECONDS = 1
_MAX_LOSS_RATIO = 2  # of an epoch's loss to an untrained model's


class TrainingProgress(BaseModel):
    """The state of the training loop. The field names are stored in checkpoints."""

    losses: list[float] = []  # one per finished epoch
    scores: list[dict[str, float]] = []
    seconds: float = 0
    ranks: int = 1
    # Sums over the finished jobs of the current epoch:
    jobs: int = 0
    share: float = 0  # `JobResult.epoch_fraction`
    loss: float = 0
    terms: float = 0

    def start_epoch(self) -> None:
        """Reset the sums of the current epoch."""
        self.jobs, self.share, self.loss, self.terms = 0, 0, 0, 0

    def format_position(self, epoch_count: int) -> str:
        """Return a phrase such as "40% into epoch 2 of 5"."""
        return f"{self.share:.0%} into epoch {len(self.losses) + 1} of {epoch_count}"


def run_epochs(
    trainer: Trainer, options: GradientOptions, progress: TrainingProgress, score: ScoreFunction = dict
) -> Generator[None]:
    """Train from `progress` to the last epoch, updating `progress` in place.

    Yields:
        After each job, when `progress` and the tables can be saved as a checkpoint.

    Raises:
        DivergedError: The loss is not finite, or is above an untrained model's.
        TrainingError: Subsampling left an epoch without examples.
    """

    def count_units() -> float:
        return min(len(progress.losses) + progress.share, options.epochs) * trainer.epoch_size

    def format_speed() -> str:
        return format_rate_and_eta(count_units() - initial, remaining, time.perf_counter() - start_time, trainer.unit)

    initial, earlier_seconds, untrained_loss = count_units(), progress.seconds, trainer.untrained_loss
    remaining = trainer.epoch_size * options.epochs - initial
    start_time = last_log_time = last_release_time = time.perf_counter()
    with create_progress_bar("training", remaining, f" {trainer.unit}") as bar:
        for epoch in range(len(progress.losses), options.epochs):
            label, jobs = f"epoch {epoch + 1}/{options.epochs}", islice(trainer.create_jobs(epoch), progress.jobs, None)
            with closing(run_jobs(trainer, jobs)) as results:
                for result in results:
                    _record_job(progress, result)
                    if not math.isfinite(progress.loss):
                        raise make_divergence_error(f"the loss became {progress.loss} in {label}", options)
                    bar.update(count_units() - initial - bar.n)
                    now = time.perf_counter()
                    progress.seconds = earlier_seconds + now - start_time
                    if now - last_release_time > _PAGE_RELEASE_INTERVAL_SECONDS:
                        last_release_time = now
                        trainer.mapped_file.release_pages()
                    if bar.disable and now - last_log_time > _LOG_INTERVAL_SECONDS:
                        last_log_time = now
                        log_progress(f"{label}: {format_speed()}")
                    yield
            if not progress.terms:
                raise TrainingError(f"Subsampling left no pair of words in {label}. Add text, or use `sample=0`.")
            loss = progress.loss / progress.terms
            # Stop now: the loss might decrease again, but the vectors would be noise.
            if loss > _MAX_LOSS_RATIO * untrained_loss + 1 and not options.is_warm_start:
                raise make_divergence_error(f"the loss rose to {loss:.4g} in {label}", options)
            scores = score()
            progress.losses.append(loss)
            progress.scores += [scores] if scores else []
            progress.start_epoch()
            last_log_time = time.perf_counter()
            score_text = f"score {scores['mean']:.1f}, " if scores else ""
            log_progress(f"{label}: loss {loss:.4g}, {score_text}{format_speed()}")
    # The margin allows for runs so short that the random initialisation still dominates.
    if (loss := progress.losses[-1]) > 1.05 * untrained_loss + 1e-3:
        raise make_divergence_error(f"the last loss, {loss:.4g}, is above the untrained {untrained_loss:.4g}", options)


def run_jobs(trainer: Trainer, jobs: Iterable[Job]) -> Generator[JobResult]:
    """Run `jobs` on the trainer's threads. With one thread no job starts early, so resuming is deterministic."""
    thread_count = trainer.thread_count
    return thread_map(operator.call, jobs, thread_count) if thread_count > 1 else (job() for job in jobs)


def _record_job(progress: TrainingProgress, result: JobResult) -> None:
    progress.jobs += 1
    progress.share += result.epoch_fraction
    progress.loss += result.loss
    progress.terms += result.term_count


class DivergedError(TrainingError):
    """Training diverged. The run's checkpoint is deleted."""


def make_divergence_error(symptom: str, options: TrainingOptions) -> DivergedError:
    """Return an error that reports `symptom` and, if the algorithm has a learning rate, suggests a lower one."""
    remedy = f" Set `lr` below {options.lr:g}." if isinstance(options, GradientOptions) else ""
    return DivergedError(f"Training diverged: {symptom}. Nothing was published.{remedy}")


def require_finite(values: NDArray[np.float32], options: TrainingOptions) -> NDArray[np.float32]:
    """Return `values`, or raise `DivergedError` if any is infinite or NaN."""
    if not np.isfinite(values).all():
        raise make_divergence_error("the weights are no longer finite", options)
    return values
