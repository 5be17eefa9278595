"""Moves an alias under load, and checks responses against the version that they name.

python -m benchmarks.swaps VECTOR_FILE [--swaps 100] [--workers 2]

The alias cycles through four versions that give the same words different vectors. Each worker may keep only two open,
so every swap makes it open one version and close another.
"""

import math
import random
import tempfile
import threading
import time
from bisect import bisect_right
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

import firth
from benchmarks.common import create_parser, describe_hardware
from benchmarks.gensim_app import PREFIX
from benchmarks.load import make_serve_command, run_load, start_server
from benchmarks.serving import make_get_call
from firth_store.store import Store

VERSION_COUNT, CLIENT_COUNT = 4, 4


def publish_versions(store: Store, words: list[str], vectors: np.ndarray) -> None:
    for seed in range(VERSION_COUNT):
        firth.publish("m", words, np.random.default_rng(seed).permutation(vectors), store=store.root)
    store.set_alias("m@1", "prod")


def swap_under_load(store: Store, url: str, swap_count: int, interval_seconds: float) -> tuple[int, float]:
    """Move the alias `swap_count` times while clients query it. Raise if a request fails or mixes two versions.

    Returns:
        The number of responses checked, and the maximum lag: the time from a move until the last request that an
        older version served was sent.
    """
    models = {f"m@{number}": firth.open(f"m@{number}", store.root) for number in store.list_versions("m")}
    moves, stop, words = [(time.monotonic(), "m@1")], threading.Event(), models["m@1"].words

    def run_client(seed: int) -> list[tuple[float, str]]:
        generator, observations = random.Random(seed), []
        with httpx.Client(base_url=url, trust_env=False, timeout=30) as client:
            while not stop.is_set():
                queries, sent_at = generator.sample(words, generator.choice([1, 1, 1, 5])), time.monotonic()
                headers = {"connection": "close"} if generator.random() < 0.2 else {}  # to reach every worker
                if len(queries) == 1:
                    response = client.get(make_get_call("neighbours", word=queries[0])[0], headers=headers)
                else:
                    response = client.post(f"{PREFIX}/neighbours/batch", json={"queries": queries}, headers=headers)
                body = response.raise_for_status().json()
                results = [item["answer"] for item in body["items"]] if "items" in body else [body]
                for word, result in zip(queries, results, strict=True):
                    assert result["model"] == body["model"], "a response names two versions"
                    for hit in result["results"][::9]:
                        score = models[body["model"]].similarity(word, hit["word"]).score
                        assert math.isclose(hit["score"], score, abs_tol=1e-4), "a score is from another version"
                observations.append((sent_at, body["model"]))
        return observations

    with ThreadPoolExecutor(CLIENT_COUNT) as executor:
        clients = [executor.submit(run_client, seed) for seed in range(CLIENT_COUNT)]
        try:
            for swap in range(1, swap_count + 1):
                time.sleep(interval_seconds)
                ref = store.set_alias(f"m@{1 + swap % VERSION_COUNT}", "prod")
                moves.append((time.monotonic(), ref))
            time.sleep(interval_seconds)
        finally:
            stop.set()
    observations = [observation for client in clients for observation in client.result()]
    (move_times, move_refs), lags = zip(*moves, strict=True), [0.0]
    for sent_at, ref in observations:
        index = bisect_right(move_times, sent_at) - 1
        if ref not in move_refs[index : index + 2]:  # A request may be served after the next move.
            stale_index = max(earlier for earlier in range(index) if move_refs[earlier] == ref)
            lags.append(sent_at - move_times[stale_index + 1])
    return len(observations), max(lags)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("--swaps", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        store = Store(directory)
        model = firth.open(firth.import_vectors(args.file, "source", index="exact", store=directory).model, directory)
        print(f"{describe_hardware()}; {model}")
        publish_versions(store, model.words, model.vectors)
        words = random.Random(0).sample(model.words, min(len(model), 40_000))
        calls = [make_get_call("neighbours", word=word) for word in words]
        serve = make_serve_command(directory, "--workers", args.workers)
        with start_server(serve, calls[0][0], FIRTH_MAX_OPEN_MODELS="2") as server, ThreadPoolExecutor(1) as background:
            started = time.monotonic()
            future, rates = background.submit(swap_under_load, store, server.url, args.swaps, 1), []
            while not future.done():
                rates.append(run_load(server.url, calls, 10))
            checked_count, max_lag = future.result()
    print(f"{args.swaps} swaps in {time.monotonic() - started:.0f} s; each took effect within {max_lag:.2f} s")
    print(f"{checked_count:,} responses checked, and {sum(rate.request_count for rate in rates):,} requests from wrk")
    print(f"None failed or mixed versions. wrk's worst p99 in any 10 s: {max(rate.p99 for rate in rates):.0f} ms")


if __name__ == "__main__":
    main()
