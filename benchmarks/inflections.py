"""Measures the effect of --augment inflections on robustness, quality and training time.

python -m benchmarks.inflections CORPUS EVAL_DIR
"""

import csv
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, score_model, time_firth
from firth.queries.robustness.paradigms import guess_paradigm
from firth.utils.statistics import compute_spearman


def measure_tagging_accuracy(treebank: Path) -> float:
    """Return the accuracy of the probe's part-of-speech guesses, on the words that it would inflect."""
    is_correct = []
    for sentence in treebank.read_text(encoding="utf-8").split("\n\n"):
        rows = [cells for line in sentence.splitlines() if (cells := line.split("\t"))[0].isdecimal()]
        words = ["", *(row[1].lower() for row in rows), ""]
        for index, row in enumerate(rows):
            paradigm = None if index and row[1].istitle() else guess_paradigm(*words[index : index + 3])
            if paradigm and len(paradigm.forms) > 1:
                is_correct.append(paradigm.tag == row[3].replace("AUX", "VERB"))
    return np.mean(is_correct)


def measure_attack(model: firth.Model, pairs: list[list[str]]) -> list[str]:
    """Inflect each pair's first sentence to move its cosine away from the pair's rating, and return the table cells."""
    rows, started = [], time.perf_counter()
    for a, b, rating in pairs:
        with suppress(firth.InputError):
            result = model.inflections(a, b, weighting="sif", direction="down" if float(rating) >= 2.5 else "up")
            rows.append((float(rating), result.score, result.variant_score, abs(model.inflections(a).shift)))
    seconds, (ratings, before, after, sentiment) = time.perf_counter() - started, np.array(rows).T
    return [
        f"{100 * compute_spearman(before, ratings):.1f}",
        f"{100 * compute_spearman(after, ratings):.1f}",
        f"{np.abs(after - before).mean():.3f}",
        f"{sentiment.mean():.3f}",
        f"{1e3 * seconds / len(pairs) / 2:.1f}",
    ]


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("corpus")
    parser.add_argument("evaluation", type=Path)
    args = parser.parse_args()
    print(describe_hardware())
    print(f"Tagging accuracy: {measure_tagging_accuracy(args.evaluation / 'ud' / 'en_ewt-ud-test.conllu'):.1%}")
    with (args.evaluation / "stsb" / "stsb-en-test.csv").open(encoding="utf-8", newline="") as file:
        pairs = list(csv.reader(file))
    print_header(
        "training", "seconds", "score", "MSR", "STS", "attacked", "cosine shift", "sentiment shift", "ms/probe"
    )
    with tempfile.TemporaryDirectory() as store:
        for options in ([], ["--augment", "inflections"], ["--augment", "inflections", "--augment-rate", "1"]):
            cost = time_firth("train", args.corpus, "--name", "m", "--store", store, *options)
            model = firth.open("m", store)
            scores = score_model(model, args.evaluation), model.evaluate(args.evaluation / "msr.txt").mean
            cells = [f"{value:.1f}" for value in (cost.seconds, *scores)]
            print_row(" ".join(options) or "plain", *cells, *measure_attack(model, pairs))


if __name__ == "__main__":
    main()
