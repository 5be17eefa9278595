"""Compares import and export with gensim's, or imports and serves a synthetic model of GoogleNews's size.

python -m benchmarks.importing VECTOR_FILE [--synthetic noisy|blended]
"""

import tempfile
from pathlib import Path

import numpy as np

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, time_call, time_firth
from benchmarks.load import make_serve_command, run_load, start_server
from firth_store.formats import word2vec


def compare_with_gensim(file: str, directory: Path) -> None:
    """gensim is timed in process, without startup. Firth is timed end to end."""
    from gensim.models import KeyedVectors

    print(firth.open(firth.import_vectors(file, "m", store=directory).model, directory))
    print_header("job", "Firth", "gensim", "speedup", "Firth's peak MB")
    for kind, path in (("text", directory / "m.vec"), ("binary", directory / "m.bin")):
        export_cost = time_firth("export", "m@1", path, "--store", directory)
        vectors, load_seconds = time_call(KeyedVectors.load_word2vec_format, path, binary=kind == "binary")
        _, save_seconds = time_call(vectors.save_word2vec_format, directory / "gensim", binary=kind == "binary")
        arguments = ["import", path, "--name", "m", "--store", directory]
        for job, cost, gensim_seconds in (
            (f"{kind} import", time_firth(*arguments), load_seconds),
            (f"{kind} import, `--index exact`", time_firth(*arguments, "--index", "exact"), load_seconds),
            (f"{kind} export", export_cost, save_seconds),
        ):
            times = f"{cost.seconds:.1f} s", f"{gensim_seconds:.1f} s", f"{gensim_seconds / cost.seconds:.1f}x"
            print_row(job, *times, f"{cost.peak_mb:,.0f}")


def generate_synthetic_blocks(source: firth.Model, word_count: int, kind: str):
    """Yield blocks of words and vectors. Each vector is one of `source` plus 0.7 times a perturbation.

    "noisy" adds Gaussian noise of the same scale, which widens the real clusters. "blended" adds another real vector,
    which leaves almost no cluster structure and is the worst case for the index.
    """
    generator = np.random.default_rng(0)
    for start in range(0, word_count, 20_000):
        rows = range(start, min(word_count, start + 20_000))
        real, other = source.vectors[generator.integers(len(source), size=(2, len(rows)))]
        if kind == "noisy":
            other = generator.standard_normal(real.shape, np.float32) * real.std(axis=1, keepdims=True)
        yield [b"word%d" % row for row in rows], real + 0.7 * other


def benchmark_synthetic_model(file: str, word_count: int, kind: str, directory: Path) -> None:
    source = firth.open(firth.import_vectors(file, "source", index="exact", store=directory).model, directory)
    dim = source.dim
    with (path := directory / "m.bin").open("wb") as target:
        word2vec.write_binary(target, generate_synthetic_blocks(source, word_count, kind), word_count, dim)
    cost = time_firth("import", path, "--name", "m", "--store", directory)
    path.unlink()
    print(f"Import of {word_count * dim * 4 / 1e6:,.0f} MB: {cost.seconds:.0f} s, peak {cost.peak_mb:,.0f} MB")
    for query_kind, tuning in firth.open("m", directory).version.manifest.index.efforts.items():
        print(f"{query_kind} queries: recall {tuning.recall}, {tuning.scanned:.1%} scanned")
    triples = np.random.default_rng(1).integers(word_count, size=(5_000, 3))
    calls = {
        "neighbours": [(f"/v1/models/m/neighbours?word=word{a}", None) for a, _, _ in triples],
        "analogy": [(f"/v1/models/m/analogy?a=word{a}&b=word{b}&c=word{c}", None) for a, b, c in triples],
    }
    with start_server(make_serve_command(directory), calls["neighbours"][0][0]) as server:
        print(f"Server start to first response: {server.startup_seconds:.2f} s")
        for route, route_calls in calls.items():
            print(f"One client's {route}, requests/s (p50, p99 in ms): {run_load(server.url, route_calls, 4, 1)}")
    print(f"One-off command: {time_firth('neighbours', 'm', 'word7', '--store', directory).seconds:.2f} s")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("file")
    parser.add_argument("--synthetic", choices=["noisy", "blended"], help="generate a larger model from the file")
    parser.add_argument("--words", type=int, default=3_000_000)
    args = parser.parse_args()
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as directory:
        if args.synthetic:
            benchmark_synthetic_model(args.file, args.words, args.synthetic, Path(directory))
        else:
            compare_with_gensim(args.file, Path(directory))


if __name__ == "__main__":
    main()
