"""Compares doc2vec and LSA with gensim and scikit-learn, in end-to-end time (JSON Lines to saved model) and quality.

python -m benchmarks.documents ARTICLES.jsonl.xz LEE_DIR

The corpus is the articles without their last fifths, and the 300 background texts of the Lee set.
MRR is the mean reciprocal rank of an article, when the query is the start of its last fifth.
Lee is Pearson's r with human similarity ratings of 50 other texts.
"""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, time_command, time_firth
from firth.queries.methods import QueryMethods
from firth.search.scoring import l2_normalize
from firth.utils.files import open_text_file
from firth.utils.resources import get_cpu_count

_MIN_ARTICLE_WORDS, _QUERY_WORDS = 500, 100
# gensim's defaults, with the epoch count of its tutorials.
_GENSIM_SETTINGS = {"epochs": 20, "sample": 1e-3, "lr": 0.025, "window": 5}


def read_lee_texts(file: Path) -> list[str]:
    return file.read_text("latin-1").splitlines()


def score_on_lee(model: QueryMethods, directory: Path) -> float:
    """Return Pearson's r between the model's cosines and the 1,225 ratings of Lee, Pincombe & Welsh (2005)."""
    cosines = model.matrix(read_lee_texts(directory / "lee.cor"), kind="texts").scores
    return _correlate_with_ratings(np.array(cosines), directory)


def _correlate_with_ratings(cosines: Any, directory: Path) -> float:
    pairs = np.triu_indices(len(cosines), 1)
    return float(np.corrcoef(cosines[pairs], np.loadtxt(directory / "similarities0-1.txt")[pairs])[0, 1])


class DocumentBenchmark:
    """Writes the corpus and queries into `directory`, and runs Firth and its peers on them."""

    def __init__(self, articles: Path, lee: Path, directory: Path, threads: int) -> None:
        self.lee, self.directory, self.threads, self.corpus = lee, directory, threads, directory / "corpus.jsonl"
        with articles.open("rb") as raw, open_text_file(articles, raw, "utf-8", "") as lines:
            tokenized = [json.loads(line)["text"].split() for line in lines]
        starts = [" ".join(words[: -(len(words) // 5) or None]) for words in tokenized]
        texts = [*starts, *read_lee_texts(lee / "lee_background.cor")]
        self.corpus.write_text("".join(json.dumps({"id": row, "text": text}) + "\n" for row, text in enumerate(texts)))
        self.query_rows = [row for row, words in enumerate(tokenized) if len(words) >= _MIN_ARTICLE_WORDS]
        queries = [" ".join(tokenized[row][-(len(tokenized[row]) // 5) :][:_QUERY_WORDS]) for row in self.query_rows]
        self.texts = [*queries, *read_lee_texts(lee / "lee.cor")]
        (directory / "texts.json").write_text(json.dumps(self.texts))
        print(f"{len(texts):,} documents, {sum(len(text.split()) for text in texts):,} words, {len(queries):,} queries")

    def run_firth(self, label: str, *flags: object) -> tuple[float, dict[str, Any]]:
        store = self.directory / "store"
        cost = time_firth("train", self.corpus, "--name", "m", "--store", store, "--threads", self.threads, *flags)
        model, started = firth.open("m", store), time.perf_counter()
        embedded = np.array([model.text_vector(text).vector for text in self.texts])
        embed_seconds, documents = time.perf_counter() - started, model.version.load_array("documents")
        self.print_result(label, cost.seconds, cost.seconds, embed_seconds, documents, embedded)
        return cost.seconds, model.version.manifest.provenance.options

    def run_peer(self, label: str, firth_seconds: float, job: str, **settings: Any) -> None:
        started, arguments = time.time(), [job, json.dumps(settings), self.corpus, self.directory]
        time_command([sys.executable, "-m", "benchmarks.documents_peers", *arguments])
        result = np.load(self.directory / "result.npz")
        seconds, embed_seconds = result["saved_at"] - started, result["ended_at"] - result["saved_at"]
        self.print_result(label, seconds, firth_seconds, embed_seconds, result["documents"], result["embedded"])

    def print_result(
        self, label: str, seconds: float, firth_seconds: float, embed_seconds: float, documents: Any, embedded: Any
    ) -> None:
        queries, lee = np.split(l2_normalize(embedded), [len(self.query_rows)])
        scores = queries @ l2_normalize(documents).T
        ranks = (scores >= scores[np.arange(len(queries)), self.query_rows][:, None]).sum(axis=1)
        quality = f"{np.mean(1 / ranks):.3f}", f"{_correlate_with_ratings(lee @ lee.T, self.lee):.3f}"
        milliseconds_per_text = f"{1e3 * embed_seconds / len(embedded):.2f}"
        print_row(label, f"{seconds:.1f}", f"{seconds / firth_seconds:.1f}x", *quality, milliseconds_per_text)

    def compare_doc2vec(self, mode: str) -> None:
        name = f"PV-{mode.upper()}"
        seconds, options = self.run_firth(f"{name}: Firth, defaults", "--algo", "doc2vec", "--mode", mode)
        shared = {"dm": int(mode == "dm"), "vector_size": options["dim"], "min_count": options["min_count"]}
        for label, values in ("its usual settings", _GENSIM_SETTINGS), ("Firth's settings", _GENSIM_SETTINGS | options):
            settings = {name: values[name] for name in ("epochs", "sample", "window")} | {"alpha": values["lr"]}
            self.run_peer(f"{name}: gensim, {label}", seconds, "doc2vec", workers=self.threads, **shared, **settings)

    def compare_lsa(self) -> None:
        seconds, options = self.run_firth("LSA: Firth, defaults", "--algo", "lsa")
        for label, job in ("gensim's LsiModel", "lsi"), ("scikit-learn's TruncatedSVD", "truncated_svd"):
            self.run_peer(f"LSA: {label}", seconds, job, dim=options["dim"], min_count=options["min_count"])
        self.run_firth("LSA: Firth, --dim 300", "--algo", "lsa", "--dim", 300)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("articles", type=Path)
    parser.add_argument("lee", type=Path)
    parser.add_argument("--jobs", nargs="+", default=["dbow", "dm", "lsa"], choices=["dbow", "dm", "lsa"])
    parser.add_argument("--threads", type=int, default=get_cpu_count())
    args = parser.parse_args()
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as directory:
        benchmark = DocumentBenchmark(args.articles, args.lee, Path(directory), args.threads)
        store = Path(directory, "warm-up")
        for algo in "lsa", "doc2vec":  # Numba compiles its kernels on the first run after installation.
            time_firth("train", args.lee / "lee_background.cor", "--name", algo, "--store", store, "--algo", algo)
        print_header("job", "seconds", "time relative to Firth", "MRR", "Lee", "ms to embed a text")
        for job in args.jobs:
            if job == "lsa":
                benchmark.compare_lsa()
            else:
                benchmark.compare_doc2vec(job)


if __name__ == "__main__":
    main()
