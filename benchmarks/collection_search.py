"""Compares the search of a collection over HTTP with Qdrant's engine and pgvector, at the same recall.

    python -m benchmarks.collection_search wiki-en.txt.xz wiki-en-articles.jsonl.xz WORK_DIRECTORY

The peers need `pip install qdrant-edge-py asyncpg pgvector`, and PostgreSQL with pgvector on the PATH. Their indexes
take minutes to build, so they are kept in WORK_DIRECTORY. Every server has one Python process.
"""

import asyncio
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import httpx
import numpy as np

import firth
from benchmarks import collections_peers as peers
from benchmarks.collections_data import FILTER_NAMES, VALUE_COUNTS, make_filters, make_queries, make_records
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, time_call, time_firth
from benchmarks.load import LoadResult, make_serve_command, run_load, start_server
from firth.collection.collection import open_collection

K, MIN_RECALL = 10, 0.98
RECALL_QUERY_COUNT, LOAD_QUERY_COUNT = 200, 10_000
EF_VALUES = (16, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1_000)
FIRTH_PATH = "/v1/models/records/search"
UVICORN = [sys.executable, "-m", "uvicorn", "--factory", "--port", "{port}", "--no-access-log"]


@dataclass(frozen=True)
class Setup:
    """A server's route with its search parameters."""

    url: str
    path: str
    params: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Workload:
    """Request bodies, and the ids of the exact top `K` for the first of them: Firth's and the peers'."""

    bodies: list[dict]
    firth_ids: list[set[int]]
    peer_ids: list[set[int]]


class ExactSearch:
    """The ground truth. Firth ranks a long record by its best passage, and the peers by its first 512 tokens."""

    def __init__(self, store: Path, records: list[dict], queries: list[str]) -> None:
        [segment] = open_collection(firth.open("records", store).embeddings).segments
        encoder = firth.open("encoder", store)
        query_vectors = encoder.encode(queries[:RECALL_QUERY_COUNT])
        self._queries, self._firth_scores = queries, query_vectors @ segment.vectors.T
        if segment.passage_starts is not None:
            self._firth_scores = np.maximum.reduceat(self._firth_scores, segment.passage_starts[:-1], axis=1)
        self._peer_scores, long_rows = self._firth_scores.copy(), list(segment.split_rows)
        self._peer_scores[:, long_rows] = query_vectors @ encoder.encode([records[row]["text"] for row in long_rows]).T
        self._columns = {name: np.array([record[name] for record in records]) for name in (*VALUE_COUNTS, "price")}

    def make_workload(self, filter_name: str) -> Workload:
        """Pair each query with a filter of the kind `filter_name`."""
        filters = make_filters(filter_name, len(self._queries))
        bodies = [
            {"text": text, "k": K, "mode": "dense"} | ({"filter": conditions} if conditions else {})
            for text, conditions in zip(self._queries, filters, strict=True)
        ]
        row_lists = list(map(self._match_rows, filters[:RECALL_QUERY_COUNT]))
        firth_ids, peer_ids = (
            [
                set(rows[row_scores[rows].argpartition(-K)[-K:]].tolist())
                for row_scores, rows in zip(scores, row_lists, strict=True)
            ]
            for scores in (self._firth_scores, self._peer_scores)
        )
        return Workload(bodies, firth_ids, peer_ids)

    def _match_rows(self, conditions: dict | None) -> np.ndarray:
        if conditions is None:
            return np.arange(self._peer_scores.shape[1])
        [(name, value)] = conditions.items()
        column = self._columns[name]
        return np.flatnonzero(
            (column >= value["$gte"]) & (column < value["$lt"]) if name == "price" else column == value
        )


def measure_recall(setup: Setup, bodies: list[dict], expected_ids: list[set[int]]) -> float:
    """Return the mean recall at `K`. Stop early, with the recall so far, once `MIN_RECALL` is out of reach."""
    miss_count = 0
    with httpx.Client(base_url=setup.url, timeout=300, trust_env=False) as client:
        for query_count, (body, ids) in enumerate(zip(bodies, expected_ids, strict=False), 1):  # noqa: B007
            results = client.post(setup.path, json=body | setup.params).raise_for_status().json()["results"]
            miss_count += len(ids - {int(result["id"]) for result in results})
            if miss_count > (1 - MIN_RECALL) * K * len(expected_ids):
                break
    return 1 - miss_count / (K * query_count)


def measure_load(setup: Setup, bodies: list[dict], seconds: int) -> LoadResult:
    """Return wrk's statistics for `bodies`."""
    return run_load(setup.url, [(setup.path, body | setup.params) for body in bodies], seconds)


def tune_peer(url: str, variants: list[dict], workload: Workload) -> Iterator[dict]:
    """Yield the parameters with the lowest sufficient `ef` for each of `variants`."""
    for variant in variants:
        for ef in EF_VALUES:
            recall = measure_recall(
                Setup(url, "/search", params := variant | {"ef": ef}), workload.bodies, workload.peer_ids
            )
            if recall >= MIN_RECALL:
                yield params
                break


def select_setup(name: str, url: str, filter_name: str, workload: Workload, directory: Path) -> tuple[Setup, float]:
    """Return the peer's fastest setup that reaches `MIN_RECALL`, and its recall. Its `ef` is kept with its index."""
    if not (path := directory / f"{name}.{filter_name}.json").exists():
        variants = [{"quantized": True}, {"quantized": False}] if name == "qdrant" else [{}]
        path.write_text(json.dumps(list(tune_peer(url, variants, workload))))
    tunings = json.loads(path.read_text())
    if filter_name != "100%" or not tunings:
        tunings.append({"ef": 0})

    def select_fastest(setups: list[Setup]) -> Setup:
        return max(setups, key=lambda setup: measure_load(setup, workload.bodies[-1_000:], 1).per_second)

    setup = select_fastest([Setup(url, "/search", params) for params in tunings])
    if name == "qdrant":
        setup = select_fastest([setup, Setup(url, "/threads/search", setup.params)])
    return setup, measure_recall(setup, workload.bodies, workload.peer_ids)


def build_firth(store: Path, records: list[dict], model_name: str) -> float:
    """Publish `records` from a JSON Lines file, and return the seconds that `firth index` took."""
    firth.import_vectors(f"hf://{model_name}", name="encoder", store=store)
    path = store.with_name("records.jsonl")
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    options = [f"--field={name}" for name in (*VALUE_COUNTS, "price")]
    return time_firth("index", path, "--model=encoder", "--name=records", "--store", store, *options).seconds


def build_once(directory: Path, build: Callable[[], object]) -> None:
    """Call `build` unless an earlier run finished it."""
    if not (marker := directory.with_suffix(".complete")).exists():
        shutil.rmtree(directory, ignore_errors=True)
        build()
        marker.touch()


def build_pgvector(directory: Path, records: list[dict], model_name: str) -> None:
    """Create the cluster, and load `records` into it."""
    with peers.run_postgres(directory):
        asyncio.run(peers.build_pgvector(directory, records, model_name))


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("corpus", type=Path, help="one paragraph per line")
    parser.add_argument("articles", type=Path, help="JSON Lines with other texts, from which the queries are drawn")
    parser.add_argument("work_directory", type=Path)
    parser.add_argument("--model", default="minishlab/potion-base-8M", help="a model2vec model on the Hub")
    parser.add_argument("--peers", nargs="*", choices=["qdrant", "pgvector"], default=["qdrant", "pgvector"])
    parser.add_argument("--filters", nargs="+", choices=FILTER_NAMES, default=FILTER_NAMES)
    parser.add_argument("--seconds", type=int, default=4, help="of each load test")
    parser.add_argument("--build", action="store_true", help="instead, compare the build time with Qdrant's")
    arguments = parser.parse_args()
    records, work_directory, model_name = (
        make_records(arguments.corpus),
        arguments.work_directory.resolve(),
        arguments.model,
    )
    print(f"{describe_hardware()}; {len(records):,} records")
    with ExitStack() as stack:
        store = Path(stack.enter_context(tempfile.TemporaryDirectory()), "store")
        firth_seconds = build_firth(store, records, model_name)
        if arguments.build:
            _, seconds = time_call(peers.build_qdrant, store.with_name("qdrant"), records, model_name, with_bm25=False)
            print_header("build, s", "Firth", "model2vec and Qdrant, without BM25", "ratio")
            print_row("", f"{firth_seconds:.1f}", f"{seconds:.1f}", f"{seconds / firth_seconds:.1f}")
            return
        urls = {}
        for name in arguments.peers:
            directory = work_directory / name
            if name == "qdrant":
                build_once(directory, partial(peers.build_qdrant, directory, records, model_name, with_bm25=True))
            else:
                build_once(directory, partial(build_pgvector, directory, records, model_name))
                stack.enter_context(peers.run_postgres(directory))
            command = [*UVICORN, f"benchmarks.collections_peers:create_{name}_app"]
            server = start_server(command, "/docs", PEER_DIRECTORY=str(directory), PEER_MODEL=model_name)
            urls[name] = stack.enter_context(server).url
        firth_setup = Setup(stack.enter_context(start_server(make_serve_command(store))).url, FIRTH_PATH)
        exact_search = ExactSearch(store, records, make_queries(arguments.articles, LOAD_QUERY_COUNT))
        print_header("search", "system", "parameters", f"recall@{K}", "requests/s (p50, p99 ms)", "Firth's ratio")
        for filter_name in arguments.filters:
            workload = exact_search.make_workload(filter_name)
            setups = {"Firth": (firth_setup, measure_recall(firth_setup, workload.bodies, workload.firth_ids))}
            setups |= {
                name: select_setup(name, url, filter_name, workload, work_directory) for name, url in urls.items()
            }
            print_comparison(f"dense, {filter_name}", setups, workload.bodies, arguments.seconds)
            if filter_name in ("100%", "1%"):
                setups = {name: (setup, None) for name, (setup, _) in setups.items() if name != "pgvector"}
                bodies = [body | {"mode": "hybrid"} for body in workload.bodies]
                print_comparison(f"hybrid, {filter_name}", setups, bodies, arguments.seconds)


def print_comparison(
    label: str, setups: dict[str, tuple[Setup, float | None]], bodies: list[dict], seconds: int
) -> None:
    """Load each system in turn, after a warm-up of one second with other requests, and print its row."""
    results = {}
    for name, (setup, recall) in setups.items():
        measure_load(setup, bodies[::-1], 1)
        results[name] = measure_load(setup, bodies, seconds)
        params = json.dumps(setup.params | {"threads": "threads" in setup.path}) if setup.params else ""
        ratio = results["Firth"].per_second / results[name].per_second
        print_row(label, name, params, "" if recall is None else f"{recall:.3f}", results[name], f"{ratio:.1f}")


if __name__ == "__main__":
    main()
