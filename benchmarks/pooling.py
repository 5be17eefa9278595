"""Text vectors from word models: the quality of each pooling, and the speed of `Model.encode` beside gensim.

python -m benchmarks.pooling EVAL_DIRECTORY PARAGRAPHS REF [REF ...] [--store STORE]

EVAL_DIRECTORY contains stsb/stsb-en-{dev,test}.csv and banking77/{train,test}.csv. PARAGRAPHS is a text file with one
paragraph per line. Each REF is a word model that records a pooling.
"""

import csv
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from gensim.models import KeyedVectors
from gensim.utils import simple_preprocess
from scipy.stats import spearmanr

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row
from firth.core.text_encoding import encode_texts

WEIGHTINGS = {"mean": "mean", "SIF": "sif", "default": None}
PARAGRAPH_COUNT = 3_000
MIN_PARAGRAPH_LENGTH = 200  # characters
ROUND_COUNT = 3


def read_rows(path: Path) -> list[list[str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def score_sts(encode: Callable, path: Path) -> float:
    """Return Spearman's correlation × 100. A pair with a text that has no vector scores 0."""
    first, second, scores = zip(*read_rows(path), strict=True)
    return 100 * spearmanr(np.vecdot(encode(first), encode(second)), np.array(scores, float)).statistic


def score_intents(encode: Callable, directory: Path) -> tuple[float, float]:
    """Return the nearest neighbour's accuracy in percent: leave-one-out on the training set, and on the test set."""
    texts, labels = zip(*read_rows(directory / "train.csv")[1:], strict=True)
    test_texts, test_labels = zip(*read_rows(directory / "test.csv")[1:], strict=True)
    vectors, labels = encode(texts), np.array(labels)
    cosines = vectors @ vectors.T
    np.fill_diagonal(cosines, -np.inf)
    test_predictions = labels[(encode(test_texts) @ vectors.T).argmax(axis=1)]
    return 100 * np.mean(labels[cosines.argmax(axis=1)] == labels), 100 * np.mean(test_predictions == test_labels)


def print_quality(models: Sequence[firth.Model], directory: Path) -> None:
    print_header("model", "pooling", "STS-B dev", "STS-B test", "banking77 train", "banking77 test")
    for model in models:
        for label, weighting in WEIGHTINGS.items():
            encode = partial(model.encode, weighting=weighting)
            scores = [score_sts(encode, directory / f"stsb/stsb-en-{part}.csv") for part in ("dev", "test")]
            scores += score_intents(encode, directory / "banking77")
            print_row(model.ref, label, *(f"{score:.1f}" for score in scores))


def measure_microseconds(encode: Callable, texts: list[str], batch_size: int) -> float:
    """Return the CPU time per text."""
    batches = [texts[start : start + batch_size] for start in range(0, len(texts), batch_size)]
    started = time.process_time()
    for batch in batches:
        encode(batch)
    return (time.process_time() - started) / len(texts) * 1e6


def encode_with_gensim(vectors: KeyedVectors, tokenize: Callable, texts: list[str]) -> np.ndarray:
    # gensim rejects an empty list, and ignores an unknown token.
    return np.array([vectors.get_mean_vector(tokenize(text) or [""], pre_normalize=False) for text in texts])


def print_speed(open_model: Callable[[], firth.Model], datasets: dict[str, list[str]]) -> None:
    """Print the best of a few interleaved rounds. The cold run is the first pass of a newly opened model."""
    model = open_model()
    peer = KeyedVectors(model.dim)
    peer.add_vectors(list(model.words), model.vectors)
    for name, texts in datasets.items():
        times: dict[str, list[float]] = {}
        for _ in range(ROUND_COUNT):
            model = open_model()
            model.encode(["start"])  # Loading is not timed, for gensim either.
            runs = {
                "gensim, simple_preprocess": (partial(encode_with_gensim, peer, simple_preprocess), len(texts)),
                "gensim, lower().split()": (partial(encode_with_gensim, peer, lambda t: t.lower().split()), len(texts)),
                "one batch, cold cache": (model.encode, len(texts)),
                "one batch": (model.encode, len(texts)),
                "batches of 32": (model.encode, 32),
                "batches of 32, with details": (partial(encode_texts, model.embeddings, with_details=True), 32),
                "single texts": (model.encode, 1),
            }
            for label, (encode, batch_size) in runs.items():
                times.setdefault(label, []).append(measure_microseconds(encode, texts, batch_size))
        best = {label: min(values) for label, values in times.items()}
        baselines = list(best.values())[:2]
        for label, value in best.items():
            print_row(model.ref, name, label, f"{value:.1f}", *(f"{baseline / value:.1f}" for baseline in baselines))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("eval_directory", type=Path)
    parser.add_argument("paragraphs", type=Path)
    parser.add_argument("refs", nargs="+")
    parser.add_argument("--store")
    parser.add_argument("--only", choices=["quality", "speed"])
    arguments = parser.parse_args()
    print(describe_hardware())
    if arguments.only != "speed":
        print_quality([firth.open(ref, arguments.store) for ref in arguments.refs], arguments.eval_directory)
    if arguments.only == "quality":
        return
    with arguments.paragraphs.open(encoding="utf-8") as file:
        paragraphs = list(islice((line for line in file if len(line) >= MIN_PARAGRAPH_LENGTH), PARAGRAPH_COUNT))
    messages = [row[0] for row in read_rows(arguments.eval_directory / "banking77/train.csv")[1:]]
    print_header("model", "texts", "encoder", "CPU µs per text", "x simple_preprocess", "x lower().split()")
    for ref in arguments.refs:
        print_speed(partial(firth.open, ref, arguments.store), {"messages": messages, "paragraphs": paragraphs})


if __name__ == "__main__":
    main()
