"""Measures middleware overhead, latency under heavy requests, stability under sustained load, and replication time.

python -m benchmarks.operations VECTOR_FILE [--baseline FIRTH] [--url URL] [--only cost probes soak transfer]

Needs wrk. FIRTH is the `firth` executable of another installation, whose server is the baseline for `cost`.
URL is an empty prefix in object storage, for `transfer`.
"""

import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import psutil

import firth
from benchmarks.common import FIRTH_COMMAND, create_parser, describe_hardware, print_header, print_row, time_firth
from benchmarks.gensim_app import PREFIX
from benchmarks.load import HttpCall, make_serve_command, run_load, start_server
from benchmarks.serving import build_workloads, make_get_call

PARTS = ["cost", "probes", "soak", "transfer"]
API_KEY = "benchmark"
ACCESS_CONTROL_SETTINGS = {
    "FIRTH_API_KEYS": API_KEY,
    "FIRTH_RATE_LIMIT": "1000000/second",
    "FIRTH_CORS_ORIGINS": "https://app.example",
}
ROUND_COUNT, ROUND_SECONDS = 12, 2


def build_heavy_requests(model: firth.Model) -> dict[str, list[HttpCall]]:
    """Return requests at or near the server's limits, by label."""
    words = [word for word in model.words[100:60_000] if word.isalpha()]
    lists = {name: words[index * 1_000 :][:1_000] for index, name in enumerate("xyab")}
    lexicon = {word: index % 9 - 4 for index, word in enumerate(words[:50_000])}
    suite = {"groups": {"gender": {}, "faith": {"groups": "religion"}}, "names": {"n": "names"}, "seed": 1}
    return {
        "WEAT, 4,000 words, 100,000 permutations": [(f"{PREFIX}/bias/weat", lists | {"permutations": 100_000})],
        "audits": [(f"{PREFIX}/bias/audit", suite)],
        "analogies among 50,000 words": [(f"{PREFIX}/bias/analogies", {"most_frequent": 50_000})],
        "the 50,000 most specific words": [(f"{PREFIX}/bias/specific", {"k": 50_000})],
        "RNSB, a lexicon of 50,000": [(f"{PREFIX}/bias/rnsb", {"lexicon": lexicon})],
        "batches of 1,000 neighbours": [(f"{PREFIX}/neighbours/batch", {"queries": model.words[:1000]})],
        "synonym files": [make_get_call("synonyms.txt")],
    }


def measure_middleware_overhead(serve: list[object], calls: list[HttpCall], baseline: Path) -> None:
    """Interleave short rounds, because a machine's speed drifts by more than the overhead being measured."""
    configurations = {
        "baseline": ([baseline, *serve[len(FIRTH_COMMAND) :]], {}),
        "defaults": (serve, {}),
        "key, rate limit and CORS": (serve, ACCESS_CONTROL_SETTINGS),
    }
    with ExitStack() as stack:
        targets = {}
        for name, (command, variables) in configurations.items():
            url = stack.enter_context(start_server(command, **variables)).url
            targets[name] = url, variables.get("FIRTH_API_KEYS", "")
        rates = {name: [] for name in configurations}
        for url, api_key in targets.values():
            run_load(url, calls, 10, api_key=api_key)  # Warms the word caches.
        for _ in range(ROUND_COUNT):
            for name, (url, api_key) in targets.items():
                rates[name].append(run_load(url, calls, ROUND_SECONDS, api_key=api_key).per_second)
    print_header("neighbours", "median requests/s", "median overhead", "quartiles")
    for name, samples in rates.items():
        low, median, high = statistics.quantiles(1 - a / b for a, b in zip(samples, rates["baseline"], strict=True))
        print_row(name, f"{statistics.median(samples):,.0f}", f"{median:.1%}", f"{low:.1%} to {high:.1%}")


def measure_heavy_request_impact(serve: list[object], calls: list[HttpCall], heavy: dict[str, list[HttpCall]]) -> None:
    print_header("heavy request", "completed", "neighbours/s from 16 other clients (p50, p99 in ms)", "maximum, ms")
    with start_server(serve, calls[0][0], FIRTH_MAX_WAIT_SECONDS="60") as server:
        rate = run_load(server.url, calls, 8)
        print_row("none", "", rate, f"{rate.max_latency:.0f}")
        for name, heavy_calls in heavy.items():
            with ThreadPoolExecutor(1) as background:
                heavy_load = background.submit(run_load, server.url, heavy_calls, 16, 4)
                while b'"ms"' not in server.log_path.read_bytes().rpartition(b'/neighbours"')[2].partition(b"\n")[2]:
                    time.sleep(0.1)  # The four clients start once the first heavy request has been logged.
                rate = run_load(server.url, calls, 12)
            print_row(name, heavy_load.result().request_count, rate, f"{rate.max_latency:.0f}")


def run_soak_test(
    serve: list[object], calls: dict[str, list[HttpCall]], heavy: dict[str, list[HttpCall]], minutes: int
) -> None:
    """Send every kind of query concurrently with two clients' heavy requests, and report the server's resource use."""
    mixed = [call for row in zip(*(workload[:1_000] for workload in calls.values()), strict=True) for call in row]
    workloads = {"neighbours": (calls["neighbours"], 16), "mixed": (mixed, 4), "heavy": ([*chain(*heavy.values())], 2)}
    with (
        start_server(serve, FIRTH_MAX_WAIT_SECONDS="60", **ACCESS_CONTROL_SETTINGS) as server,
        ThreadPoolExecutor(3) as executor,
    ):
        futures = {
            name: executor.submit(run_load, server.url, workload, minutes * 60, client_count, API_KEY)
            for name, (workload, client_count) in workloads.items()
        }
        process = psutil.Process(server.pid)
        print_header("minute", "minimum private MB", "maximum private MB", "open files", "threads")
        for minute in range(1, minutes + 1):
            samples = []
            for _ in range(60):
                time.sleep(1)
                samples.append((process.memory_info().rss - process.memory_info().shared) / 1e6)
            print_row(minute, f"{min(samples):.0f}", f"{max(samples):.0f}", process.num_fds(), process.num_threads())
        for name, future in futures.items():
            rate = future.result()
            print_row(name, f"{rate.request_count:,} requests, none failed", rate, f"max {rate.max_latency:,.0f} ms")


def measure_transfer(store: str, url: str) -> None:
    print_header("command", "seconds", "peak MB")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        for name, target in (("push", store), ("pull", first), ("pull --trust-index", second)):
            cost = time_firth(*name.split(), url, "--store", target)
            print_row(name, f"{cost.seconds:.1f}", f"{cost.peak_mb:.0f}")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--only", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--url")
    parser.add_argument("--minutes", type=int, default=10)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as store:
        firth.import_vectors(args.file, "m", store=store)
        model = firth.open("m", store)
        print(f"{describe_hardware()}; {model}")
        serve, calls, heavy = make_serve_command(store), build_workloads(model), build_heavy_requests(model)
        if "cost" in args.only and args.baseline:
            measure_middleware_overhead(serve, calls["neighbours"], args.baseline)
        if "probes" in args.only:
            measure_heavy_request_impact(serve, calls["neighbours"], heavy)
        if "soak" in args.only:
            run_soak_test(serve, calls, heavy, args.minutes)
        if "transfer" in args.only and args.url:
            measure_transfer(store, args.url)


if __name__ == "__main__":
    main()
