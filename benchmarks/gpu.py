"""Compares the Triton kernels with the plain PyTorch update and the CPU kernels, in speed and quality.

python -m benchmarks.gpu CORPUS EVAL_DIR [JOB...]

CORPUS contains space-separated tokens. This benchmark needs a CUDA device.
"""

import tempfile
import time
from contextlib import closing
from itertools import cycle
from pathlib import Path

import numpy as np
import torch
from triton.testing import do_bench

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, score_model, time_firth
from firth_trainer.config.registry import parse_options
from firth_trainer.config.word_vector_options import GloveOptions, SkipGramOptions
from firth_trainer.core.base_trainer import Trainer
from firth_trainer.core.training_loop import run_jobs
from firth_trainer.corpus.corpus import Corpus, read_corpus
from firth_trainer.cuda.word2vec import CudaWord2vecTrainer
from firth_trainer.cuda.word2vec_step import CENTRES
from firth_trainer.devices import create_trainer

PLAIN = {"dim": 128, "centre": False}
WORD2VEC = PLAIN | {"window": 5, "negative": 5, "ns_exponent": 0.75, "epochs": 5, "vectors": "input"}
JOBS = {
    "sgns": WORD2VEC | {"sample": 1e-3, "lr": 0.025},
    "cbow": WORD2VEC | {"algo": "cbow", "sample": 1e-3, "lr": 0.025},
    "subwords": WORD2VEC | {"algo": "fasttext", "sample": 1e-4, "lr": 0.05, "min_n": 3, "max_n": 6},
    "glove": PLAIN | {"algo": "glove", "window": 10, "x_max": 10, "lr": 0.05, "epochs": 15, "sample": 0},
    **{f"{algo}-defaults": {"algo": algo} for algo in ("sgns", "cbow", "fasttext", "glove")},
}
TRITON, PYTORCH, CPU = {"device": "cuda"}, {"device": "cuda", "kernel": "pytorch"}, {"device": "cpu"}
WARM_UP_SECONDS, TIMED_SECONDS = 0.3, 2


def measure_copy_bandwidth() -> float:
    """Return the bytes read and written per second by a large copy, which is the device's peak memory bandwidth."""
    source = torch.rand(1 << 29, device="cuda")
    target = torch.empty_like(source)
    return 2 * source.nbytes / do_bench(lambda: target.copy_(source), return_mode="median") * 1000


def count_rows_per_unit(trainer: Trainer) -> float:
    """Return the minimum number of rows that a Triton kernel reads and writes per corpus word or GloVe cell."""
    if not isinstance(trainer, CudaWord2vecTrainer):
        return 2
    input_row_count = trainer.sampling.subsampled_frequencies @ np.diff(trainer.example_builder.inputs.starts)
    return trainer.window_count / trainer.epoch_size * (input_row_count + 1 + trainer.shared_negatives / CENTRES)


def measure_loop_speed(corpus: Corpus, options: SkipGramOptions | GloveOptions, directory: Path) -> tuple[float, float]:
    """Return the units trained per second, including sampling and decay, and the implied row traffic in bytes/s."""
    with create_trainer(corpus, options, directory, options.ngrams) as trainer:
        jobs = (job for epoch in cycle(range(options.epochs)) for job in trainer.create_jobs(epoch))
        with closing(run_jobs(trainer, jobs)) as steps:  # Each step reads its loss, which waits for the device.
            next(steps)  # compiles the kernels
            for seconds in (WARM_UP_SECONDS, TIMED_SECONDS):
                epochs, started = 0.0, time.perf_counter()
                while (elapsed := time.perf_counter() - started) < seconds:
                    epochs += next(steps).epoch_fraction
        speed = epochs * trainer.epoch_size / elapsed
        return speed, speed * count_rows_per_unit(trainer) * 2 * 4 * options.dim


def train_and_score(corpus: Path, evaluation_directory: Path, store: Path, settings: dict) -> tuple[float, float]:
    """Return the end-to-end seconds and the score of `firth train` with `settings`."""
    options = {name.replace("_", "-"): value for name, value in settings.items()}
    flags = [f"--no-{name}" if value is False else f"--{name}={value}" for name, value in options.items()]
    cost = time_firth("train", corpus, "--name", "m", "--store", store, *flags)
    return cost.seconds, score_model(firth.open("m", store), evaluation_directory)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("evaluation", type=Path, help="the directory of the seven evaluation files")
    parser.add_argument("jobs", nargs="*", default=list(JOBS), help=f"any of {', '.join(JOBS)}")
    args = parser.parse_args()

    peak_bandwidth = measure_copy_bandwidth()
    print(f"{describe_hardware()}, torch {torch.__version__}")
    print(f"{torch.cuda.get_device_name()}, copy bandwidth {peak_bandwidth / 1e12:.2f} TB/s")
    loop_columns = "million/s: Triton", "PyTorch", "CPU", "speedup over PyTorch", "fraction of bandwidth"
    print_header("job", *loop_columns, "GPU, s", "GPU score", "CPU, s", "CPU score")
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        corpus = read_corpus([args.corpus], parse_options({"tokenizer": "whitespace"}), directory)
        for job in args.jobs:
            settings = JOBS[job] | {"tokenizer": "whitespace"}
            (triton, traffic), (pytorch, _), (cpu, _) = (  # This also fills the compilers' caches.
                measure_loop_speed(corpus, parse_options(settings | engine, corpus.token_count), directory)
                for engine in (TRITON, PYTORCH, CPU)
            )
            results = [
                train_and_score(args.corpus, args.evaluation, directory, settings | engine) for engine in (TRITON, CPU)
            ]
            print_row(
                job,
                *(f"{speed / 1e6:,.1f}" for speed in (triton, pytorch, cpu)),
                f"{triton / pytorch:.0f}x",
                f"{traffic / peak_bandwidth:.0%}",
                *(f"{value:.1f}" for result in results for value in result),
            )


if __name__ == "__main__":
    main()
