"""Times `firth index` from raw text to a published collection, and its updates while a server answers requests.

python -m benchmarks.indexing TEXT_FILE [--model SOURCE] [--scale 10] [--updates 5] [--days 365]

TEXT_FILE has a paragraph on each line. --scale also indexes that many copies, each without a tenth of its words and
with its own numbers. --days applies that many updates in process, to show the cost of merging segments.
"""

import json
import random
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, time_call, time_firth
from benchmarks.load import make_serve_command, run_load, start_server

UPDATE_SIZE = 100
_SEARCH_PATH = "/v1/models/wiki/search"


def write_copies(lines: list[str], copy_count: int, path: Path) -> None:
    """Write `copy_count` variants of each line. Dropping a different tenth of its words changes its vector."""
    with path.open("w", encoding="utf-8") as file:
        for copy in range(copy_count):
            for line in lines:
                words = line.replace("1", f"1{copy}").split()
                if len(words) >= 10:
                    del words[copy % 10 :: 10]
                file.write(" ".join(words) + "\n")


def time_build(path: Path, name: str, store: Path) -> float:
    cost = time_firth("index", path, "--model", "encoder", "--name", name, "--store", store)
    description = firth.describe(name, store)
    record_count, vector_mb = description.collection.records, 4 * description.collection.dim / 1e6
    sizes = (cost.peak_mb, record_count * vector_mb, description.size / 1e6)
    print_row(f"{record_count:,}", f"{cost.seconds:.1f}", *(f"{size:,.0f}" for size in sizes))
    return cost.seconds


def make_update(lines: list[str], day: int) -> list[dict]:
    """Return `UPDATE_SIZE` records, of which half are new and half replace the record of a line number."""
    generator = random.Random(day)
    ids = [*generator.sample(range(1, len(lines)), UPDATE_SIZE // 2), *(f"{day}-{n}" for n in range(UPDATE_SIZE // 2))]
    return [{"id": record_id, "text": f"{generator.choice(lines)} Day {day}."} for record_id in ids]


def time_update(lines: list[str], day: int, store: Path) -> float:
    path = store.parent / "update.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in make_update(lines, day)))
    return time_firth("index", path, "--from", "wiki", "--store", store).seconds


def time_live_updates(lines: list[str], update_count: int, store: Path) -> None:
    """Publish updates while wrk searches. `run_load` exits if any request fails."""
    calls = [(_SEARCH_PATH, {"text": " ".join(line.split()[:8])}) for line in lines[:: len(lines) // 1_000 + 1]]
    calls = [call for call in calls if len(call[1]["text"]) > 20]
    with start_server(make_serve_command(store)) as server, ThreadPoolExecutor(1) as executor:
        results = [run_load(server.url, calls, 3)]
        days = range(update_count, 2 * update_count)
        updates = executor.submit(lambda: [time_update(lines, day, store) for day in days])
        while not updates.done():
            results.append(run_load(server.url, calls, 3))
        latest = firth.open("wiki", store).ref
        for _ in range(10):  # The previous version answers while the server verifies the new one.
            results.append(run_load(server.url, calls, 3))
            served = httpx.post(server.url + _SEARCH_PATH, json=calls[0][1], trust_env=False).json()["model"]
            if served == latest:
                break
    assert served == latest, f"the server still answers from {served}"
    print(
        f"Under load, each took up to {max(updates.result()):.2f} s. None of "
        f"{sum(result.request_count for result in results[1:]):,} requests failed; the worst p99 in any 3 s was "
        f"{max(result.p99 for result in results[1:]):.0f} ms, against {results[0].p99:.0f} ms before."
    )


def time_daily_updates(lines: list[str], days: range, store: Path) -> None:
    seconds, segment_counts = [], []
    for day in days:
        model, elapsed = time_call(firth.index, make_update(lines, day), parent="wiki", store=store)
        seconds.append(elapsed)
        segment_counts.append(model.report.segments)
        firth.remove(model.report.parent, store=store)
    print(
        f"{len(days)} more updates in process: median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s, "
        f"at most {max(segment_counts)} segments"
    )


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default="hf://minishlab/potion-base-8M", help="a directory or a Hub repository")
    parser.add_argument("--scale", type=int, default=1)
    parser.add_argument("--updates", type=int, default=5)
    parser.add_argument("--days", type=int, default=0)
    args = parser.parse_args()
    lines = [line for line in args.file.read_text(encoding="utf-8").split("\n") if line.strip()]
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as directory:
        store = Path(directory, "store")
        firth.import_vectors(args.model, "encoder", store=store)
        print_header("records", "seconds", "peak memory, MB", "vectors, MB", "on disk, MB")
        seconds = time_build(args.file, "wiki", store)
        if args.scale > 1:
            write_copies(lines, args.scale, path := Path(directory, "copies.txt"))
            print(f"\n{args.scale}x the records took {time_build(path, 'copies', store) / seconds:.1f}x the time.")
        if args.updates:
            times = [time_update(lines, day, store) for day in range(args.updates)]
            print(f"\nUpdates of {UPDATE_SIZE} records by the command took {min(times):.2f} to {max(times):.2f} s.")
            time_live_updates(lines, args.updates, store)
        if args.days:
            time_daily_updates(lines, range(2 * args.updates, 2 * args.updates + args.days), store)


if __name__ == "__main__":
    main()
