"""Compares single-process training with several ranks under torchrun, each rank on one thread of this machine.

python -m benchmarks.ranks CORPUS EVAL_DIR [JOB...] [--ranks 2 4] [--defaults] [--device cpu]

The jobs and their settings are those of benchmarks.training. --defaults uses Firth's default settings instead.
"""

import argparse
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import firth
from benchmarks.common import (
    FIRTH_COMMAND,
    create_parser,
    describe_hardware,
    make_environment,
    print_header,
    print_row,
    score_model,
    time_call,
    time_firth,
)
from benchmarks.settings import SETTINGS


def build_torchrun_command(rank_count: int) -> list[str]:
    """Return the torchrun prefix for `rank_count` ranks that communicate over loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        rendezvous = ["--master-addr", "127.0.0.1", "--master-port", str(listener.getsockname()[1])]
    launcher = [sys.executable, "-m", "torch.distributed.run", *rendezvous]
    return [*launcher, "--nproc-per-node", str(rank_count), "--no-python"]


def _get_job_flags(job: str, args: argparse.Namespace) -> list[str]:
    return ["--algo", job] if args.defaults else [*SETTINGS[job].split(), "--dim", "100"]


def _train(rank_count: int, arguments: list[str]) -> str:
    """Run `firth train` on `rank_count` ranks, and return its stderr."""
    launcher = build_torchrun_command(rank_count) if rank_count > 1 else []
    command = [*launcher, *FIRTH_COMMAND, "train", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, env=make_environment(GLOO_SOCKET_IFNAME="lo"))
    if process.returncode:
        sys.exit(process.stderr[-3000:])
    return process.stderr


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("jobs", nargs="*", default=["sgns"])
    parser.add_argument("--ranks", type=int, nargs="+", default=[2, 4])
    parser.add_argument("--defaults", action="store_true")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as store, Path(args.corpus).open() as corpus:  # Compile the kernels first.
        (sample := Path(store, "sample.txt")).write_text(corpus.read(500_000))
        for job in args.jobs:
            time_firth("train", sample, "--name", "m", "--store", store, *_get_job_flags(job, args), "--epochs", 1)
    print(describe_hardware())
    print_header("job", "ranks", "training, s", "speedup", "end to end, s", "speedup", "score", "sent per rank")
    for job in args.jobs:
        flags = ["--tokenizer", "whitespace", "--threads", "1", "--device", args.device, *_get_job_flags(job, args)]
        baseline = None
        for rank_count in (1, *args.ranks):
            with tempfile.TemporaryDirectory() as store:
                log, total_seconds = time_call(
                    _train, rank_count, [args.corpus, "--name", "m", "--store", store, *flags]
                )
                training_seconds = firth.describe("m", store).seconds["training"]
                score = score_model(firth.open("m", store), args.evaluation)
            baseline = baseline or (training_seconds, total_seconds)
            training = f"{training_seconds:.1f}", f"{baseline[0] / training_seconds:.2f}x"
            total = f"{total_seconds:.1f}", f"{baseline[1] / total_seconds:.2f}x"
            traffic = re.search(r"Each rank sent (.*)", log)
            print_row(job, rank_count, *training, *total, f"{score:.1f}", traffic[1] if traffic else "")


if __name__ == "__main__":
    main()
