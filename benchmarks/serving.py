"""Compares query speed with gensim's: over HTTP (with Flask and gunicorn), in Python, and as a one-off command.

python -m benchmarks.serving VECTOR_FILE [--only JOB...] [--analogies FILE]

Needs wrk. Both servers have one worker and listen on loopback. Query words are sampled uniformly.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

import httpx
import numpy as np
import psutil
from gensim.models import KeyedVectors

import firth
from benchmarks.common import (
    create_parser,
    describe_hardware,
    measure_mean_seconds,
    print_header,
    print_row,
    time_command,
    time_firth,
)
from benchmarks.gensim_app import PREFIX
from benchmarks.load import HttpCall, make_serve_command, run_load, start_server

GENSIM_COMMAND_SCRIPT = "import sys, gensim; gensim.models.KeyedVectors.load_word2vec_format(sys.argv[1], binary=True).most_similar(sys.argv[2])"  # noqa: E501
GUNICORN = [sys.executable, "-m", "gunicorn", "-b", "127.0.0.1:{port}", "--log-level", "error", "--timeout", 300]


def make_get_call(route: str, **parameters: object) -> HttpCall:
    return f"{PREFIX}/{route}?{urlencode(parameters)}", None


def build_workloads(model: firth.Model) -> dict[str, list[HttpCall]]:
    """Return the requests of each job. Texts have 20 words from a Zipf distribution; other words are uniform."""
    generator = np.random.default_rng(0)
    alphabetic_words = [word for word in model.words if word.isalpha()]
    zipf = 1 / np.arange(1, len(alphabetic_words) + 1)
    sampled_rows = iter(generator.choice(len(alphabetic_words), 1_500_000, p=zipf / zipf.sum()).tolist())

    def sample_words(count: int) -> list[str]:
        return [model.words[row] for row in generator.integers(len(model), size=count)]

    def sample_word() -> str:
        return sample_words(1)[0]

    def sample_text() -> str:
        return " ".join(alphabetic_words[next(sampled_rows)] for _ in range(20))

    def sample_get_call(route: str, word_parameters: str, **options: object) -> HttpCall:
        return make_get_call(route, **{name: sample_word() for name in word_parameters.split()}, **options)

    factories = {
        "neighbours": (40_000, lambda: sample_get_call("neighbours", "word")),
        "analogy": (40_000, lambda: sample_get_call("analogy", "a b c")),
        "neighbours, exact": (5_000, lambda: sample_get_call("neighbours", "word", exact="true")),
        "neighbours, dot": (5_000, lambda: sample_get_call("neighbours", "word", metric="dot")),
        "neighbours, top 30,000": (20_000, lambda: sample_get_call("neighbours", "word", most_frequent=30_000)),
        "neighbours, no variants": (20_000, lambda: sample_get_call("neighbours", "word", exclude_variants="true")),
        "neighbours of a text": (10_000, lambda: (f"{PREFIX}/neighbours", {"text": sample_text()})),
        "neighbours/batch of 20": (1_000, lambda: (f"{PREFIX}/neighbours/batch", {"queries": sample_words(20)})),
        "analogy, 3CosMul": (5_000, lambda: sample_get_call("analogy", "a b c", method="3cosmul")),
        "similarity": (40_000, lambda: sample_get_call("similarity", "a b")),
        "similarity/matrix of 20": (5_000, lambda: (f"{PREFIX}/similarity/matrix", {"rows": sample_words(20)})),
        "rank of 20": (5_000, lambda: (f"{PREFIX}/rank", {"query": sample_word(), "candidates": sample_words(20)})),
        "odd-one-out of 5": (20_000, lambda: (f"{PREFIX}/odd-one-out", {"words": sample_words(5)})),
        "vector": (40_000, lambda: sample_get_call("vector", "word")),
        "vocabulary by prefix": (10_000, lambda: make_get_call("vocabulary", prefix=sample_word()[:3])),
        "text/vector": (10_000, lambda: (f"{PREFIX}/text/vector", {"text": sample_text()})),
        "text/similarity": (5_000, lambda: (f"{PREFIX}/text/similarity", {"a": sample_text(), "b": sample_text()})),
        "text/distance": (5_000, lambda: (f"{PREFIX}/text/distance", {"a": sample_text(), "b": sample_text()})),
        "embeddings of 16": (
            1_000,
            lambda: ("/v1/embeddings", {"model": "m", "input": [sample_text() for _ in range(16)]}),
        ),
    }
    return {job: [factory() for _ in range(count)] for job, (count, factory) in factories.items()}


def measure_http_recall(url: str, model: firth.Model, count: int = 2_000) -> str:
    """Return recall@10 of the HTTP responses, compared with a float64 brute-force search."""
    units = model.vectors / np.linalg.norm(model.vectors.astype(np.float64), axis=1, keepdims=True).clip(1e-300)
    rows_by_word, hit_counts = {word: row for row, word in enumerate(model.words)}, {"neighbours": 0, "analogy": 0}
    with httpx.Client(base_url=url, trust_env=False) as client:
        for rows in np.random.default_rng(1).integers(len(model), size=(count // 100, 100, 3)):
            a, b, c = units[rows.T]
            for route, names, queries in (("neighbours", ["word"], a), ("analogy", "abc", b - a + c)):
                for query_rows, scores in zip(rows[:, : len(names)], queries @ units.T, strict=True):
                    scores[query_rows] = -np.inf
                    parameters = {name: model.words[row] for name, row in zip(names, query_rows, strict=True)}
                    path, _ = make_get_call(route, **parameters)
                    hits = [rows_by_word[hit["word"]] for hit in client.get(path).json()["results"]]
                    hit_counts[route] += int((scores[hits] >= np.partition(scores, -10)[-10] - 1e-7).sum())
    return ", ".join(f"{route} {hits / count / 10:.4f}" for route, hits in hit_counts.items())


def measure_slow_request_impact(url: str, calls: dict[str, list[HttpCall]], model: firth.Model) -> None:
    slow = {
        "exact searches": calls["neighbours, exact"],
        "batches of 1,000": [(f"{PREFIX}/neighbours/batch", {"queries": model.words[:1000]})],
        "synonym files": [make_get_call("synonyms.txt")],
    }
    print(f"One client's neighbours alone: {run_load(url, calls['neighbours'], 3, 1)}")
    for name, slow_calls in slow.items():
        with ThreadPoolExecutor(1) as background:
            background.submit(run_load, url, slow_calls, 7, 4)
            time.sleep(3)
            print(f"  while four clients request {name}: {run_load(url, calls['neighbours'], 3, 1)}", flush=True)


def measure_worker_memory(command: list[object], calls: dict[str, list[HttpCall]]) -> None:
    with start_server([*command, "--workers", 4], calls["neighbours"][0][0]) as server:
        time.sleep(3)
        for job in ("neighbours", "neighbours, exact"):
            run_load(server.url, calls[job], 3, 64)
        maps = [
            [mapping for mapping in worker.memory_maps() if mapping.path.endswith("vectors.npy")]
            for worker in psutil.Process(server.pid).children()
        ]
        rss_mb, pss_mb = (
            sum(getattr(mapping, kind) for worker in maps for mapping in worker) / 1e6 for kind in ("rss", "pss")
        )
        uss_mb = max(worker.memory_full_info().uss for worker in psutil.Process(server.pid).children()) / 1e6
    print(f"{sum(map(bool, maps))} workers map {rss_mb:,.0f} MB of vectors, using {pss_mb:,.0f} MB of physical memory")
    print(f"Each worker has at most {uss_mb:,.0f} MB of private memory")


def print_comparison(job: str, firth_seconds: float, gensim_seconds: float, unit: str = "ms") -> None:
    scale = {"ms": 1000, "s": 1}[unit]
    times = (f"{seconds * scale:.3g} {unit}" for seconds in (firth_seconds, gensim_seconds))
    print_row(job, *times, f"{gensim_seconds / firth_seconds:.1f}x")


def compare_without_server(model: firth.Model, store: Path, exported: Path, analogies: str | None) -> None:
    words = [model.words[row] for row in np.random.default_rng(2).integers(len(model), size=300)]
    firth_cost = time_firth("neighbours", "--store", store, "m", "--", words[0])
    gensim_cost = time_command([sys.executable, "-c", GENSIM_COMMAND_SCRIPT, exported, words[0]])
    print_comparison("one-off command", firth_cost.seconds, gensim_cost.seconds, "s")
    oracle = KeyedVectors.load_word2vec_format(exported, binary=True)
    for job, firth_query, gensim_query in (
        ("neighbours", model.neighbours, oracle.most_similar),
        ("similarity", lambda word: model.similarity(word, words[0]), lambda word: oracle.similarity(word, words[0])),
    ):
        firth_seconds = measure_mean_seconds(firth_query, words)
        print_comparison(f"Python {job}", firth_seconds, measure_mean_seconds(gensim_query, words))
    if analogies:
        gensim_seconds = measure_mean_seconds(lambda file: oracle.evaluate_word_analogies(file, 30_000), [analogies])
        print_comparison("analogy evaluation", measure_mean_seconds(model.evaluate, [analogies]), gensim_seconds, "s")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("--only", nargs="+", metavar="JOB", help="time only these HTTP jobs")
    parser.add_argument("--analogies", help="an analogy file, on which evaluation is also timed")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        store, exported = Path(directory, "store"), Path(directory, "m.bin")
        imported = firth.import_vectors(args.file, "m", store=store)
        model = firth.open("m", store)
        model.export(exported)
        print(f"{describe_hardware()}; {model}; {imported.index}")
        calls, serve = build_workloads(model), make_serve_command(store)
        ready_path, gensim_serve = calls["neighbours"][0][0], [*GUNICORN, "benchmarks.gensim_app:create_app()"]
        with (
            start_server(serve, ready_path) as firth_server,
            start_server(gensim_serve, ready_path, VECTORS=str(exported)) as gensim_server,
        ):
            print_header("requests/s (p50, p99 in ms)", "Firth", "gensim", "speedup")
            servers = firth_server, gensim_server
            for job in args.only or calls:
                seconds = 8 if job in ("neighbours", "analogy") else 3
                firth_rate, gensim_rate = (run_load(server.url, calls[job], seconds) for server in servers)
                print_row(job, firth_rate, gensim_rate, f"{firth_rate.per_second / gensim_rate.per_second:.1f}x")
            print_comparison(
                "start to first response", firth_server.startup_seconds, gensim_server.startup_seconds, "s"
            )
            if args.only:
                return
            compare_without_server(model, store, exported, args.analogies)
            print(f"Recall@10 over HTTP: {measure_http_recall(firth_server.url, model)}")
            measure_slow_request_impact(firth_server.url, calls, model)
        measure_worker_memory(serve, calls)


if __name__ == "__main__":
    main()
