"""Measures search recall for each kind of query, the quality loss from compression, and text similarity on STS.

python -m benchmarks.quality VECTOR_FILE EVAL_DIR
"""

import csv
import tempfile
from pathlib import Path

import numpy as np

import firth
from benchmarks.common import SCORE_FILES, create_parser, print_header, print_row
from firth.utils.statistics import compute_spearman


def measure_recall(model: firth.Model) -> None:
    generator = np.random.default_rng(3)
    words = [model.words[row] for row in generator.integers(len(model), size=10_000)]
    print_header("query", "recall")
    for name, queries, k in (
        ("the first 1,000 words", model.words[:1000], 10),
        ("texts of ten uniformly sampled words", [{"text": " ".join(words[start::1000])} for start in range(1000)], 10),
        ("random directions", [{"vector": vector} for vector in generator.normal(size=(1000, model.dim))], 10),
        ("uniformly sampled words, k = 100", words[:1000], 100),
        ("uniformly sampled words, k = 1,000", words[:200], 1000),
    ):
        actual_items, expected_items = (
            model.neighbours_batch(queries, k=k, exact=exact).items for exact in (False, True)
        )
        overlaps = [
            len({hit.word for hit in actual.answer.results} & {hit.word for hit in expected.answer.results})
            for actual, expected in zip(actual_items, expected_items, strict=True)
            if actual.answer
        ]
        print_row(name, f"{np.mean(overlaps) / k:.3f}")


def measure_compression(model: firth.Model, evaluation_directory: Path, store: str) -> None:
    print_header("options", "MB", "recall@10", "score")
    files = [evaluation_directory / name for name in SCORE_FILES]
    for options in ({"precision": "float16"}, {}, {"dim": model.dim * 3 // 4}, {"words": 100_000}):
        result = firth.compress(model.ref, evaluate=files, store=store, **options)
        print_row(options, f"{result.size / 1e6:.0f}", f"{result.recall:.3f}", f"{result.scores.mean:.1f}")
    print_row("parent", f"{result.parent_size / 1e6:.0f}", "", f"{result.parent_scores.mean:.1f}")


def measure_text_similarity(model: firth.Model, evaluation_directory: Path) -> None:
    with (evaluation_directory / "stsb" / "stsb-en-test.csv").open(encoding="utf-8", newline="") as file:
        pairs = list(csv.reader(file))
    print_header("STS benchmark", "Spearman x 100")
    for name, measure in (
        ("mean", lambda a, b: model.text_similarity(a, b).score),
        ("SIF", lambda a, b: model.text_similarity(a, b, "sif").score),
        ("word mover's distance", lambda a, b: -model.distance(a, b).distance),
    ):
        scores = np.array([(measure(a, b), float(rating)) for a, b, rating in pairs])
        print_row(name, f"{100 * compute_spearman(*scores.T):.1f}")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("evaluation", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        model = firth.open(firth.import_vectors(args.file, "m", store=store).model, store)
        print(model)
        measure_recall(model)
        measure_compression(model, args.evaluation, store)
        measure_text_similarity(model, args.evaluation)


if __name__ == "__main__":
    main()
