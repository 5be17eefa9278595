"""Compares training with gensim, fastText and Stanford's GloVe, timed end to end from text to saved vectors.

python -m benchmarks.training CORPUS EVAL_DIR [JOB...] [--dim 300] [--glove-bin DIR] [--raw FILE]

CORPUS contains space-separated tokens, so that every program reads the same tokens.
The slower peers take many minutes. --peer-log caches their results in a file, for use in later runs.
"""

import argparse
import json
import tempfile
from pathlib import Path

import firth
from benchmarks import training_peers as peers
from benchmarks.common import (
    FIRTH_COMMAND,
    CommandCost,
    create_parser,
    describe_hardware,
    print_header,
    print_row,
    score_model,
    time_command,
    time_firth,
)
from benchmarks.settings import SETTINGS

# For each job: the --algo whose default settings are also timed, and the peers.
JOBS = {
    "sgns": ("sgns", {"gensim": peers.create_gensim_peer("Word2Vec", sg=1)}),
    "cbow": ("cbow", {"gensim": peers.create_gensim_peer("Word2Vec", sg=0)}),
    "hs": (None, {"gensim": peers.create_gensim_peer("Word2Vec", sg=1, hs=1, negative=0)}),
    "subwords": (
        "fasttext",
        {"fastText": peers.run_fasttext, "gensim": peers.create_gensim_peer("FastText", sg=1, sample=1e-4, alpha=0.05)},
    ),
    "glove": ("glove", {"Stanford": peers.run_stanford_glove}),
}


def run_firth(args: argparse.Namespace, directory: Path, corpus: Path, settings: str) -> tuple[CommandCost, float]:
    flags = ["--device", "cpu", "--threads", args.threads, *settings.split()]
    cost = time_firth("train", corpus, "--name", "m", "--store", directory, *flags)
    return cost, score_model(firth.open("m", directory), args.evaluation)


def run_peer(args: argparse.Namespace, task: peers.PeerTask, name: str, peer: peers.Peer) -> tuple[CommandCost, float]:
    key = [name, task.corpus.name, task.dim]
    logged = args.peer_log.read_text().splitlines() if args.peer_log and args.peer_log.exists() else []
    if matches := [row for row in map(json.loads, logged) if row[:3] == key]:
        return CommandCost(*matches[-1][3:5]), matches[-1][5]
    cost, vectors = peer(task)
    model = firth.publish("peer", vectors.index_to_key, vectors.vectors, store=task.directory)
    quality = score_model(model, args.evaluation)
    if args.peer_log:
        with args.peer_log.open("a") as log:
            print(json.dumps([*key, cost.seconds, cost.peak_mb, quality]), file=log)
    return cost, quality


def print_result(job: str, program: str, cost: CommandCost, result: str, peer_costs: dict[str, CommandCost]) -> None:
    speedups = ", ".join(f"{other.seconds / cost.seconds:.1f}x {name}" for name, other in peer_costs.items())
    print_row(job, program, f"{cost.seconds:.1f}", speedups, f"{cost.peak_mb:,.0f}", result)


def compare_job(args: argparse.Namespace, task: peers.PeerTask, job: str) -> None:
    settings, (algo, programs) = SETTINGS[job], JOBS[job]
    peer_costs = {}
    for name, peer in programs.items():
        peer_costs[name], quality = run_peer(args, task, f"{job}/{name}", peer)
        print_result(job, name, peer_costs[name], f"{quality:.1f}", {})
    runs = {"Firth": (task.corpus, f"{settings} --tokenizer whitespace --min-count 5 --dim {task.dim}")}
    if args.raw and algo:
        runs["Firth's defaults, raw text"] = args.raw, f"--algo {algo}"
    for program, (corpus, options) in runs.items():
        cost, quality = run_firth(args, task.directory, corpus, options)
        print_result(job, program, cost, f"{quality:.1f}", peer_costs)


def compare_phrases(task: peers.PeerTask) -> None:
    gensim_cost, expected = peers.run_gensim_phrases(task)
    listing = task.directory / "phrases.json"
    command = [*FIRTH_COMMAND, "phrases", task.corpus, "--tokenizer", "whitespace", "--store", task.directory, "--json"]
    cost = time_command(command, stdout=listing)
    actual = {row["phrase"] for row in json.loads(listing.read_bytes())["phrases"]}
    print_result("phrases", "gensim", gensim_cost, f"{len(expected):,} pairs", {})
    summary = f"{len(actual):,} pairs, {len(actual - expected)} not among gensim's"
    print_result("phrases", "Firth", cost, summary, {"gensim": gensim_cost})


def compile_kernels(directory: Path) -> None:
    """Fill Numba's cache. The vocabulary has 500 words, because a tiny one would bypass the SGNS and CBOW kernel."""
    (sample := directory / "sample.txt").write_text((" ".join(f"w{number}" for number in range(500)) + "\n") * 10)
    for options in ("--phrases", "--loss hs", "--algo glove"):
        time_firth("train", sample, "--name", "warm-up", "--store", directory, "--device", "cpu", *options.split())


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("evaluation", type=Path, help="the directory of the seven evaluation files")
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)} and phrases; by default, all")
    parser.add_argument("--glove-bin", type=Path, help="the directory of Stanford's four binaries")
    parser.add_argument("--raw", type=Path, help="the corpus before tokenisation; adds a run with Firth's defaults")
    parser.add_argument("--peer-log", type=Path, help="a file in which to cache the peers' results")
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()

    print(describe_hardware())
    print_header("job", "program", "seconds", "speedup", "peak MB", "score")
    with tempfile.TemporaryDirectory() as directory:
        compile_kernels(Path(directory))
    for job in args.jobs or [*JOBS, "phrases"]:
        with tempfile.TemporaryDirectory() as directory:
            task = peers.PeerTask(args.corpus, args.dim, args.threads, Path(directory), args.glove_bin)
            if job == "phrases":
                compare_phrases(task)
            else:
                compare_job(args, task, job)


if __name__ == "__main__":
    main()
