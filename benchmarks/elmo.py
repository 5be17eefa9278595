"""Measures how well ELMo distinguishes word senses, compared with static vectors, and times its queries.

python -m benchmarks.elmo ELMO_REF STATIC_REF WIC_DIR
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import firth
from benchmarks.common import create_parser, describe_hardware, measure_median_seconds, print_header, print_row
from firth.search.scoring import l2_normalize

FOLD_COUNT, REPEAT_COUNT = 10, 10
LAYER_WEIGHTS = {
    "the default mix": (1, 1, 1),
    "characters": (1, 0, 0),
    "first LSTM": (0, 1, 0),
    "second LSTM": (0, 0, 1),
}

# The first of each sense is a common textbook example. The others are model-written and model-labelled.
TRUST_SENTENCES = {
    "verb": [
        "I can't trust you",
        "We should trust our doctors",
        "Nobody would trust a man like him",
        "Do you trust the newspapers",
    ],
    "confidence": [
        "They have no trust left for their friend",
        "The scandal destroyed public trust in the police",
        "She slowly earned the trust of her colleagues",
        "A marriage is built on trust and respect",
    ],
    "fund": [
        "He has a trust fund",
        "The estate is owned by a charitable trust",
        "Her shares were placed in a trust for the children",
        "The investment trust paid a dividend",
    ],
}


class WordOccurrence(NamedTuple):
    text: str
    start: int  # the word's character offsets in `text`
    end: int


Embed = Callable[[WordOccurrence], NDArray[np.floating]]


def read_wic(directory: Path) -> tuple[list[tuple[WordOccurrence, WordOccurrence]], NDArray[np.bool_]]:
    """Return the pairs of WiC (Pilehvar & Camacho-Collados 2019), and whether each pair has the same sense."""
    pairs = []
    for line in (directory / "dev.data.txt").read_text(encoding="utf-8").splitlines():
        _, _, indices, *texts = line.split("\t")
        a, b = (_locate_word(text, int(index)) for text, index in zip(texts, indices.split("-"), strict=True))
        pairs.append((a, b))
    return pairs, np.array((directory / "dev.gold.txt").read_text(encoding="utf-8").split()) == "T"


def _locate_word(text: str, index: int) -> WordOccurrence:
    words = text.split(" ")
    start = sum(len(word) + 1 for word in words[:index])
    return WordOccurrence(text, start, start + len(words[index]))


def embed_in_context(model: firth.Model, layers: Sequence[float], occurrence: WordOccurrence) -> NDArray[np.floating]:
    tokens = model.vectors_in_context(occurrence.text, layers).tokens
    vectors = [token.vector for token in tokens if token.start < occurrence.end and token.end > occurrence.start]
    return np.mean(vectors, axis=0)


def embed_sentence(model: firth.Model, occurrence: WordOccurrence) -> NDArray[np.floating]:
    """Sum the sentence's static vectors, even if the model has a text encoder. Unknown words are skipped."""
    items = model.vector_batch(model.embeddings.tokenizer.tokenize(occurrence.text)).items
    return np.sum([np.zeros(model.dim), *(item.answer.vector for item in items if item.answer)], axis=0)


def compute_cosines(embed: Embed, pairs: Sequence[tuple[WordOccurrence, WordOccurrence]]) -> NDArray[np.float64]:
    cosines = np.array([l2_normalize(embed(a)) @ l2_normalize(embed(b)) for a, b in pairs])
    return cosines.round(6)  # Equal vectors must tie.


def compute_accuracy(scores: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    """Return the cross-validated accuracy: each pair is classified by the best threshold on the other folds."""
    is_correct = (scores[:, None] >= np.unique(scores)) == labels[:, None]  # (pairs, thresholds)
    generator, total = np.random.default_rng(0), 0
    for _ in range(REPEAT_COUNT):
        for fold in np.array_split(generator.permutation(len(labels)), FOLD_COUNT):
            total += is_correct[fold, (is_correct.sum(axis=0) - is_correct[fold].sum(axis=0)).argmax()].sum()
    return total / REPEAT_COUNT / len(labels)


def compute_auc(scores: NDArray[np.float64], labels: NDArray[np.bool_]) -> float:
    """Return the probability that a same-sense pair scores above a different-sense pair."""
    return float((np.sign(scores[labels, None] - scores[~labels]).mean() + 1) / 2)


def build_trust_pairs() -> tuple[list[tuple[WordOccurrence, WordOccurrence]], NDArray[np.bool_]]:
    occurrences = [
        (sense, _locate_word(text, text.split().index("trust")))
        for sense, texts in TRUST_SENTENCES.items()
        for text in texts
    ]
    pairs = list(combinations(occurrences, 2))
    return [(a, b) for (_, a), (_, b) in pairs], np.array([one == other for (one, _), (other, _) in pairs])


def create_embedders(elmo: firth.Model, static: firth.Model) -> dict[str, Embed]:
    contextual = {f"ELMo, {name}": partial(embed_in_context, elmo, layers) for name, layers in LAYER_WEIGHTS.items()}
    return contextual | {
        "static, the sentence's mean": partial(embed_sentence, static),
        "static, one vector for the word": lambda _: np.ones(1),  # The cosine is 1 for any vector.
    }


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("elmo", type=firth.open)
    parser.add_argument("static", type=firth.open)
    parser.add_argument("wic", type=Path)
    args = parser.parse_args()
    elmo, (wic, labels), (trust, trust_labels) = args.elmo, read_wic(args.wic), build_trust_pairs()

    print(describe_hardware())
    print(f"On WiC's {len(wic)} pairs, accuracy has a standard error of {50 / len(wic) ** 0.5:.1f}.")
    print_header("vectors", "WiC accuracy", "WiC AUC", "trust: same sense", "different senses", "AUC")
    for name, embed in create_embedders(elmo, args.static).items():
        scores, trust_scores = compute_cosines(embed, wic), compute_cosines(embed, trust)
        on_wic = (f"{100 * measure(scores, labels):.1f}" for measure in (compute_accuracy, compute_auc))
        means = (f"{trust_scores[mask].mean():.2f}" for mask in (trust_labels, ~trust_labels))
        print_row(name, *on_wic, *means, f"{100 * compute_auc(trust_scores, trust_labels):.0f}")

    print("\nEach example's cosine with the other two, and its mean with each sense's three further sentences.")
    print_header("trust in", *(texts[0] for texts in TRUST_SENTENCES.values()), *TRUST_SENTENCES)
    for example, *_ in TRUST_SENTENCES.values():
        rows = [
            [elmo.similarity_in_context("trust", example, b).score for b in texts] for texts in TRUST_SENTENCES.values()
        ]
        print_row(example, *(f"{row[0]:.2f}" for row in rows), *(f"{np.mean(row[1:]):.2f}" for row in rows))

    short, long = TRUST_SENTENCES["confidence"][0], " ".join(occurrence.text for occurrence, _ in wic)[:5_000]
    print_header("query in Python, ms", "8 tokens", "5,000 characters")
    for name, query in {
        "in-context/vectors": elmo.vectors_in_context,
        "in-context/similarity": lambda text: elmo.similarity_in_context(text.split()[0], text, text),
        "text/vector": elmo.text_vector,
        "fill": lambda text: elmo.fill(text.replace(" ", " ___ ", 1)),
        "probability": elmo.probability,
    }.items():
        print_row(name, *(f"{1e3 * measure_median_seconds(partial(query, text), 30):.2f}" for text in (short, long)))


if __name__ == "__main__":
    main()
