"""Compares `/v1/embeddings` and `Model.encode` with model2vec, and optionally with gensim and Infinity.

python -m benchmarks.text_serving PARAGRAPHS [--model NAME] [--words VECTOR_FILE] [--infinity COMMAND] [--only PART...]

PARAGRAPHS is a text file with one paragraph per line, of which the first 400 characters are used. COMMAND starts
Infinity on 127.0.0.1 and `{port}`, with the served model name `m`. Needs wrk. Each server has one worker, and Firth
has its default settings. The servers take turns, and each figure is the median of the rounds.
"""

import random
import shlex
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from itertools import islice, product
from pathlib import Path

import numpy as np
import psutil
from huggingface_hub import snapshot_download
from model2vec import StaticModel

import firth
from benchmarks.common import create_parser, describe_hardware, measure_mean_seconds, print_header, print_row
from benchmarks.gensim_app import PREFIX
from benchmarks.load import HttpCall, LoadResult, make_serve_command, run_load, start_server
from benchmarks.serving import GUNICORN

PARTS = ["http", "words", "infinity", "encode", "memory"]
PATH = "/v1/embeddings"
TEXT_COUNT, MAX_TEXT_LENGTH, SHORT_TEXT_LENGTH = 32_000, 400, 40
ROUND_COUNT, ROUND_SECONDS = 3, 2
ENCODE_ROUND_COUNT = 15
UVICORN = [sys.executable, "-m", "uvicorn", "--port", "{port}", "--no-access-log", "--factory"]
FASTAPI_PREFIXES = {"FastAPI": "", "typed response": "/typed", "orjson": "/orjson"}  # see model2vec_app.py
TABLE_FILE = "pieces.npy"
NO_TELEMETRY = dict.fromkeys(("DO_NOT_TRACK", "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"), "1")
Target = tuple[str, str]  # a server's URL, and the path of its embeddings route


def read_texts(path: Path) -> list[str]:
    with path.open(encoding="utf-8") as file:
        texts = [line[:MAX_TEXT_LENGTH] for line in islice(filter(None, map(str.strip, file)), TEXT_COUNT)]
    random.Random(0).shuffle(texts)
    return texts


def split_batches(texts: list[str], size: int) -> list[list[str]]:
    return [texts[start : start + size] for start in range(0, len(texts) - size + 1, size)]


def make_calls(path: str, model: str, texts: list[str], size: int, encoding: str) -> list[HttpCall]:
    batches = split_batches(texts, size)
    return [(path, {"model": model, "input": batch, "encoding_format": encoding}) for batch in batches]


def compare_servers(targets: dict[str, Target], model: str, texts: list[str], encodings: Sequence[str]) -> None:
    """Print each target's throughput, and the first target's ratio to each of the others."""
    peers = list(targets)[1:]
    print_header("requests/s (p50, p99 in ms)", *targets, *(f"ratio to {peer}" for peer in peers))
    for size, encoding in product((1, 32), encodings):
        rounds: list[list[LoadResult]] = [
            [
                run_load(url, make_calls(path, model, texts, size, encoding), ROUND_SECONDS)
                for url, path in targets.values()
            ]
            for _ in range(ROUND_COUNT)
        ]
        results = [sorted(runs, key=lambda run: run.per_second)[ROUND_COUNT // 2] for runs in zip(*rounds, strict=True)]
        ratios = (f"{results[0].per_second / result.per_second:.2f}x" for result in results[1:])
        print_row(f"batches of {size}, {encoding}", *results, *ratios)


def compare_with_infinity(firth_url: str, infinity_url: str, texts: list[str]) -> None:
    """A transformer needs a longer run to complete enough requests, so each server runs once."""
    print_header("requests/s (p50, p99 in ms)", "Firth", "Infinity", "ratio")
    for size, seconds, connections in ((1, 8, 16), (32, 15, 4)):
        firth_result = run_load(firth_url, make_calls(PATH, "m", texts, size, "base64"), ROUND_SECONDS, connections)
        peer_result = run_load(
            infinity_url, make_calls("/embeddings", "m", texts, size, "base64"), seconds, connections
        )
        label = f"batches of {size}, base64, {connections} connections"
        print_row(label, firth_result, peer_result, f"{firth_result.per_second / peer_result.per_second:,.0f}x")


def compare_encode(model: firth.Model, peer: StaticModel, texts: list[str]) -> None:
    """Print the speed of `Model.encode` relative to model2vec's `encode`, from interleaved rounds."""
    print(f"\nLargest difference from model2vec: {np.abs(model.encode(texts) - peer.encode(texts)).max():.1e}")
    short_texts = [text[:SHORT_TEXT_LENGTH] for text in texts]
    workloads: dict[str, Sequence[object]] = {
        "a short string": short_texts[:4_000],
        "1 short text": split_batches(short_texts[:4_000], 1),
        "32 short texts": split_batches(short_texts[:8_000], 32),
        "32 paragraphs": split_batches(texts[:3_200], 32),
        f"{len(texts):,} short texts": [short_texts],
        "8,000 paragraphs": [texts[:8_000]],
    }
    encoders: list[Callable] = [model.encode, peer.encode]
    print_header("encode, µs per call", "Firth", "model2vec", "speed ratio")
    for name, inputs in workloads.items():
        rounds = [[measure_mean_seconds(encode, inputs) for encode in encoders] for _ in range(ENCODE_ROUND_COUNT)]
        times = (f"{statistics.median(seconds) * 1e6:,.1f}" for seconds in zip(*rounds, strict=True))
        print_row(
            name,
            *times,
            f"{statistics.median(peer_seconds / firth_seconds for firth_seconds, peer_seconds in rounds):.2f}x",
        )


def measure_worker_memory(store: Path, texts: list[str]) -> None:
    """Print the memory of four workers' mappings of the piece table. PSS divides each page among its processes."""
    with start_server(make_serve_command(store, "--workers", 4)) as server:
        for _ in range(10):  # A worker maps the table on its first request, so wait until all four have had one.
            result = run_load(server.url, make_calls(PATH, "m", texts, 32, "base64"), ROUND_SECONDS, 64)
            workers = psutil.Process(server.pid).children()
            maps = [entry for worker in workers for entry in worker.memory_maps() if entry.path.endswith(TABLE_FILE)]
            if len(maps) == 4:
                break
            time.sleep(1)
        rss_mb, pss_mb = (sum(getattr(entry, kind) for entry in maps) / 1e6 for kind in ("rss", "pss"))
        private_mb = max(worker.memory_full_info().uss for worker in workers) / 1e6
    table_mb = next(store.rglob(TABLE_FILE)).stat().st_size / 1e6
    print(
        f"\n{len(maps)} workers map the {table_mb:,.0f} MB table: RSS {rss_mb:,.0f} MB, PSS {pss_mb:,.0f} MB in total"
    )
    print(f"Each has at most {private_mb:,.0f} MB of private memory. 32 texts, 64 connections: {result}")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("paragraphs", type=Path)
    parser.add_argument("--model", default="minishlab/potion-base-8M", help="a model2vec model on the Hub")
    parser.add_argument("--words", help="a word vector file, to compare with Flask around gensim")
    parser.add_argument("--infinity", type=shlex.split, help="the command that starts Infinity")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=", ".join(PARTS))
    args = parser.parse_args()

    texts = read_texts(args.paragraphs)
    model_directory = snapshot_download(args.model, allow_patterns=["*.json", "model.safetensors"])
    print(f"{describe_hardware()}; {args.model}; mean text length {statistics.mean(map(len, texts)):.0f}")
    with tempfile.TemporaryDirectory() as directory:
        store = Path(directory, "store")
        firth.import_vectors(model_directory, "m", store=store)
        with ExitStack() as stack:
            firth_targets = {"Firth": (stack.enter_context(start_server(make_serve_command(store))).url, PATH)}
            if "http" in args.only:
                command = [*UVICORN, "benchmarks.model2vec_app:create_app"]
                with start_server(command, "/openapi.json", MODEL=model_directory) as peer:
                    peers = {name: (peer.url, prefix + PATH) for name, prefix in FASTAPI_PREFIXES.items()}
                    compare_servers(firth_targets | peers, "m", texts, ("base64", "float"))
            if "words" in args.only and args.words:
                words = firth.open(firth.import_vectors(args.words, "words", store=store).model, store)
                words.export(exported := Path(directory, "words.bin"))
                vocabulary = set(words.words)  # gensim fails on a text that has no known word.
                known_texts = [text for text in texts if not vocabulary.isdisjoint(text.split())]
                with firth.Client(firth_targets["Firth"][0], trust_env=False) as client:
                    client.open("words").encode(known_texts)  # Fills the token cache, as a long-running server has.
                command, ready_path = [*GUNICORN, "benchmarks.gensim_app:create_app()"], f"{PREFIX}/vocabulary?prefix=a"
                with start_server(command, ready_path, VECTORS=str(exported)) as peer:
                    compare_servers(
                        firth_targets | {"Flask and gensim": (peer.url, PATH)}, "words", known_texts, ["float"]
                    )
            if "infinity" in args.only and args.infinity:
                with start_server(args.infinity, "/health", **NO_TELEMETRY) as peer:
                    compare_with_infinity(firth_targets["Firth"][0], peer.url, texts)
        if "encode" in args.only:
            compare_encode(firth.open("m", store), StaticModel.from_pretrained(model_directory), texts)
        if "memory" in args.only:
            measure_worker_memory(store, texts)


if __name__ == "__main__":
    main()
