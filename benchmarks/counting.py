"""Times the count-based algorithms and their queries. Compares the SVD with scikit-learn's, and search with SciPy.

python -m benchmarks.counting CORPUS EVAL_DIR
"""

import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse import diags_array
from sklearn.utils.extmath import randomized_svd

import firth
from benchmarks.common import (
    create_parser,
    describe_hardware,
    measure_mean_seconds,
    print_header,
    print_row,
    score_model,
    time_call,
    time_firth,
)
from firth.utils.resources import get_cpu_count
from firth_trainer.algorithms.svd import compute_truncated_svd

_DIM = 300


def benchmark_training(corpus: Path, evaluation_directory: Path, store: str) -> None:
    print_header("method", "seconds", "peak MB", "MB on disk", "score")
    for algo in ("counts", "ppmi", "ppmi-svd", "brown"):
        cost = time_firth("train", corpus, "--algo", algo, "--name", algo, "--store", store)
        model = firth.open(algo, store)
        score = f"{score_model(model, evaluation_directory):.1f}" if model.dim else ""
        print_row(algo, f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}", f"{model.version.size / 1e6:.0f}", score)


def benchmark_svd(model: firth.Model) -> None:
    matrix = model.embeddings.vectors.csr
    print_header(f"SVD of the PPMI matrix, {_DIM} dimensions", "seconds", "fraction of the sum of squares retained")
    for name, decompose in (
        ("Firth", lambda: compute_truncated_svd(matrix, _DIM, 1, get_cpu_count())),
        ("scikit-learn's TruncatedSVD", lambda: randomized_svd(matrix, _DIM, n_iter=5, random_state=1)),
    ):
        factors, seconds = time_call(decompose)
        retained = np.square(factors[1], dtype=np.float64).sum()
        print_row(name, f"{seconds:.1f}", f"{retained / np.square(matrix.data, dtype=np.float64).sum():.4f}")


def benchmark_queries(model: firth.Model, brown: firth.Model) -> None:
    matrix = model.embeddings.vectors.csr
    units = diags_array(np.nan_to_num(model.embeddings.searcher.inverse_norms)) @ matrix
    known = [model.words[row] for row in model.embeddings.get_frequent_nonzero_rows(len(model))]
    sampled = [known[index] for index in np.random.default_rng(0).integers(len(known), size=100)]
    first = known[len(known) // 100]

    def search_with_scipy(word: str) -> object:
        return (-(units @ units[[model.embeddings.find_row(word)]].toarray()[0])).argpartition(11)[:11]

    print_header("milliseconds in Python", "uniformly sampled words", "among the 1,000 most frequent")
    for name, query in (
        ("neighbours", model.neighbours),
        ("neighbours by SciPy's product", search_with_scipy),
        ("analogy", lambda word: model.analogy(first, known[len(known) // 99], word)),
        ("similarity", lambda word: model.similarity(first, word)),
        ("explain", lambda word: model.explain(first, word)),
        ("columns", model.columns),
        ("cluster", brown.cluster),
    ):
        print_row(name, *(f"{1e3 * measure_mean_seconds(query, words):.2f}" for words in (sampled, known[:1000:20])))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("evaluation", type=Path)
    args = parser.parse_args()
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as store:
        benchmark_training(args.corpus, args.evaluation, store)
        benchmark_queries(model := firth.open("ppmi", store), firth.open("brown", store))
        benchmark_svd(model)


if __name__ == "__main__":
    main()
