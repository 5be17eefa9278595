"""Benchmarks 2D projections, version comparison, detection of synthetic semantic change, and cross-lingual alignment.

python -m benchmarks.comparing ENGLISH.txt.xz SPANISH.txt.xz
"""

import lzma
import os
import re
import statistics
import tempfile
from pathlib import Path

import numpy as np
from scipy.linalg import orthogonal_procrustes
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE, trustworthiness

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, time_call, time_firth
from benchmarks.load import make_serve_command, start_server
from firth.operations.alignment.dictionary import read_dictionary
from firth.queries.comparison.vocabulary_match import match_vocabularies
from firth.search.scoring import l2_normalize

WordPairs = list[tuple[str, str]]

DICTIONARY = Path(__file__).with_name("es-en.tsv")
FREQUENCY_BANDS = [(1_000, 20_000), (200, 1_000), (50, 200)]  # ranges of corpus frequency
PAIRS_PER_BAND = 20


def train_model(name: str, *files: Path, epochs: int = 5, seed: int = 1) -> firth.Model:
    time_firth("train", *files, "--name", name, "--dim", 100, "--negative", 5, "--epochs", epochs, "--seed", seed)
    return firth.open(name)


def benchmark_maps(model: firth.Model, remote_model: firth.RemoteModel) -> None:
    print_header("map", "Firth over HTTP, with clusters", "trustworthiness", "scikit-learn", "trustworthiness")
    remote_model.map(most_frequent=10, method="tsne")  # Excludes import time, as for scikit-learn.
    for method, count in (("pca", 2_000), ("tsne", 500), ("tsne", 2_000), ("tsne", 5_000)):
        units = l2_normalize(model.vectors[:count]).astype(np.float32)
        response, firth_seconds = time_call(remote_model.map, most_frequent=count, method=method)
        peer, peer_seconds = time_call((PCA(2) if method == "pca" else TSNE(random_state=0)).fit_transform, units)
        layouts = np.array([(point.x, point.y) for point in response.points]), peer
        quality = [f"{trustworthiness(units, layout, n_neighbors=10):.3f}" for layout in layouts]
        label = f"{method}, {count:,} words"
        print_row(label, f"{firth_seconds:.3f} s", quality[0], f"{peer_seconds:.3f} s", quality[1])


def sample_swap_pairs(model: firth.Model, seed: int) -> list[WordPairs]:
    """Return `PAIRS_PER_BAND` random pairs of words for each frequency band."""
    generator, counts, bands = np.random.default_rng(seed), model.embeddings.counts, []
    for low, high in FREQUENCY_BANDS:
        words = [model.words[row] for row in generator.permutation(np.flatnonzero((counts >= low) & (counts < high)))]
        words = [word for word in words if word.isalpha()][: 2 * PAIRS_PER_BAND]
        bands.append(list(zip(words[::2], words[1::2], strict=True)))
    return bands


def rank_by_procrustes_distance(first: firth.Model, second: firth.Model) -> list[str]:
    pairs = match_vocabularies(first.embeddings, second.embeddings, len(first) + len(second)).pairs
    a, b = l2_normalize(first.vectors[pairs[:, 0]]), l2_normalize(second.vectors[pairs[:, 1]])
    return [first.words[row] for row in pairs[np.vecdot(a @ orthogonal_procrustes(a, b)[0], b).argsort(), 0]]


def report_detected_swaps(label: str, first: firth.Model, second: firth.Model, bands: list[WordPairs]) -> None:
    """All pairs are swapped in one run, so each pair is ranked without the other swapped words."""
    swapped = {word for band in bands for pair in band for word in pair}
    firth_ranking = [change.word for change in first.compare(second, len(swapped) + 10, bias=False).moved]
    for ranking, words in (
        ("Firth", firth_ranking),
        ("plain Procrustes distance", rank_by_procrustes_distance(first, second)[:1_000]),
    ):
        detected_counts = [
            sum({*pair} <= {*[word for word in words if word in pair or word not in swapped][:10]} for pair in band)
            for band in bands
        ]
        print_row(label, ranking, *(f"{count} of {PAIRS_PER_BAND}" for count in detected_counts))


def benchmark_alignment(english: firth.Model) -> None:
    print_header("Spanish to English", "seconds", "top-1 accuracy", "top-5 accuracy", "test set")
    pairs = read_dictionary(DICTIONARY)[0]
    pairs = [pairs[index] for index in np.random.default_rng(0).permutation(len(pairs))]
    seed_pairs, test_pairs = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    for label, options in (
        (f"{len(seed_pairs)} pairs, no refinement", {"dictionary": seed_pairs, "refine": False}),
        (f"{len(seed_pairs)} pairs", {"dictionary": seed_pairs}),
        ("25 pairs", {"dictionary": seed_pairs[:25]}),
        ("shared words", {}),
    ):
        result, seconds = time_call(firth.align, "es", english.ref, **options)
        child = firth.open(result.model)
        hits = [
            [hit.word == expected for hit in child.translate(english, word, 5).results]
            for word, expected in test_pairs
            if word in child
        ]
        accuracies = (f"{statistics.fmean(any(matches[:k]) for matches in hits):.0%}" for k in (1, 5))
        print_row(label, f"{seconds:.1f}", *accuracies, f"{len(hits)} held-out pairs")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("english", type=Path)
    parser.add_argument("spanish", type=Path)
    parser.add_argument("--seed", type=int, default=0, help="seed for sampling the words to swap")
    args = parser.parse_args()
    print(describe_hardware())
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        os.environ["FIRTH_STORE"] = str(directory / "store")
        english = train_model("en", args.english)
        bands = sample_swap_pairs(english, args.seed)
        swap = {word: other for band in bands for pair in band for word, other in (pair, pair[::-1])}
        text = lzma.decompress(args.english.read_bytes()).decode().lower()
        middle = text.index("\n", len(text) // 2) + 1
        (first := directory / "first.txt").write_text(text[:middle])
        swapped_text = re.sub(r"[\w']+", lambda match: swap.get(match[0], match[0]), text[middle:])
        (second := directory / "second.txt").write_text(swapped_text)
        mixed = train_model("mixed", first, second, seed=2)
        band_labels = (f"count {low:,}-{high:,}" for low, high in FREQUENCY_BANDS)
        print_header("both swapped words in the top ten", "ranking", *band_labels)
        halves = train_model("first", first), train_model("second", second, seed=2)
        report_detected_swaps("first half with the swapped second half", *halves, bands)
        report_detected_swaps("original corpus with the half-swapped corpus", english, mixed, bands)

        print_header(f"comparing {len(english):,} and {len(mixed):,} words, with bias", "seconds")
        print_row("command", f"{time_firth('compare', 'en', 'mixed').seconds:.2f}")
        serve_command = make_serve_command(directory / "store")
        with start_server(serve_command) as server, firth.Client(server.url, trust_env=False) as client:
            for label in ("HTTP, first request", "HTTP, second request"):
                print_row(label, f"{time_call(client.open('en').compare, 'mixed')[1]:.2f}")
            benchmark_maps(english, client.open("en"))
        train_model("es", args.spanish, epochs=10)
        benchmark_alignment(english)


if __name__ == "__main__":
    main()
