"""Trains every algorithm with its defaults on one corpus, and reports time, size and scores.

python -m benchmarks.methods CORPUS EVAL_DIR --store DIR [--only ALGO...]

CORPUS has one document per line, as plain text or JSON Lines. Each model is stored under its algorithm's name.
"""

import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, score_model, time_firth
from benchmarks.documents import score_on_lee
from firth.utils.files import get_uncompressed_suffix, open_text_file
from firth_trainer.config.registry import ALGORITHMS

HOLDOUT_PERIOD = 30  # One document in this many is held out from every algorithm.


def split_corpus(corpus: Path, directory: str) -> tuple[Path, list[str]]:
    """Return the training file, and the lines of the held-out documents."""
    with corpus.open("rb") as raw, open_text_file(corpus, raw, "utf-8", "") as file:
        lines = list(file)
    held_out, training = lines[::HOLDOUT_PERIOD], Path(directory, "corpus" + get_uncompressed_suffix(corpus))
    del lines[::HOLDOUT_PERIOD]
    training.write_text("".join(lines), encoding="utf-8")
    texts = (json.loads(line)["text"] if training.suffix == ".jsonl" else line for line in held_out)
    return training, [line for text in texts for line in text.splitlines()]


def format_metric(measure: Callable[[], float], digits: int) -> str:
    try:
        return f"{measure():.{digits}f}"
    except firth.UnsupportedQueryError:
        return ""


def evaluate_model(model: firth.Model, evaluation_directory: Path, held_out: list[str]) -> list[str]:
    return [
        f"{model.version.size / 1e6:.0f}",
        format_metric(partial(score_model, model, evaluation_directory), 1),
        format_metric(partial(score_on_lee, model, evaluation_directory / "lee"), 2),
        format_metric(lambda: model.perplexity(held_out).perplexity, 0),
    ]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("evaluation", type=Path)
    parser.add_argument("--store", required=True)
    parser.add_argument("--only", nargs="+", choices=list(ALGORITHMS), default=list(ALGORITHMS))
    args = parser.parse_args()
    print(describe_hardware())
    print_header("method", "seconds", "peak MB", "MB on disk", "score", "Lee", "perplexity")
    with tempfile.TemporaryDirectory() as directory:
        training, held_out = split_corpus(args.corpus, directory)
        for algo in args.only:
            cost = time_firth("train", training, "--algo", algo, "--name", algo, "--store", args.store)
            cells = evaluate_model(firth.open(algo, args.store), args.evaluation, held_out)
            print_row(algo, f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}", *cells)


if __name__ == "__main__":
    main()
