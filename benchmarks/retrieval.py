"""Retrieval quality and indexing time of collections, beside bm25s and all-MiniLM-L6-v2.

    python -m benchmarks.retrieval DATA_DIR [--minilm]

DATA_DIR has one BEIR-style directory for each set. The scores are nDCG@10 x 100. Firth's times are those of whole
`firth index` commands, which build one collection for all three modes. A peer's time covers only tokenizing and
indexing or encoding the texts, without imports, model loading or file access.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import bm25s
import numpy as np
import Stemmer
from numpy.typing import NDArray

import firth
from benchmarks.common import create_parser, describe_hardware, print_header, print_row, time_firth
from firth.collection.segment import join_text_fields
from firth.evaluation.beir import TEXT_FIELDS, RetrievalDataset, read_retrieval_dataset
from firth.evaluation.ranking_metrics import compute_ndcg

ENCODERS = ["potion-retrieval-32M", "potion-base-8M"]
MODES = ["dense", "lexical", "hybrid"]
MINILM_REPOSITORY = "Xenova/all-MiniLM-L6-v2"
MINILM_MAX_TOKENS, MINILM_BATCH_SIZE = 256, 32  # sentence-transformers' defaults for this model


@dataclass
class IndexingCost:
    """The time to index one set."""

    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0


# Takes the documents' and the queries' texts. Returns the (queries, documents) scores, and the cost of indexing.
Peer = Callable[[list[str], list[str]], tuple[NDArray[np.float32], IndexingCost]]


@contextmanager
def measure_cost() -> Iterator[IndexingCost]:
    """Yield a cost that is set when the block ends. It includes all threads and finished child processes."""
    cost, cpu_start, wall_start = IndexingCost(), sum(os.times()[:4]), time.perf_counter()
    yield cost
    cost.cpu_seconds, cost.wall_seconds = sum(os.times()[:4]) - cpu_start, time.perf_counter() - wall_start


def run_bm25s(documents: list[str], queries: list[str]) -> tuple[NDArray[np.float32], IndexingCost]:
    """Score with bm25s's defaults, English stop words and Snowball stems."""
    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    retriever = bm25s.BM25()
    with measure_cost() as cost:
        retriever.index(bm25s.tokenize(documents, **options), show_progress=False)
    token_lists = bm25s.tokenize(queries, return_ids=False, **options)
    return np.array([retriever.get_scores(tokens or [""]) for tokens in token_lists]), cost


def load_minilm() -> Peer:
    """Return a peer that scores by exact cosines of mean-pooled token states, in float32 on all cores."""
    import onnxruntime  # `firth` must be imported first, because it disables ONNX Runtime's telemetry.
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM_REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(MINILM_MAX_TOKENS)
    tokenizer.enable_padding()
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # Spinning would inflate its CPU time.
    session = onnxruntime.InferenceSession(hf_hub_download(MINILM_REPOSITORY, "onnx/model.onnx"), options)

    def encode_texts(texts: list[str]) -> NDArray[np.float32]:
        order, blocks = np.argsort([len(text) for text in texts]), []  # Similar lengths minimise the padding.
        for start in range(0, len(texts), MINILM_BATCH_SIZE):
            encodings = tokenizer.encode_batch([texts[index] for index in order[start : start + MINILM_BATCH_SIZE]])
            ids = np.array([encoding.ids for encoding in encodings], np.int64)
            mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
            blocks.append(np.einsum("btd,bt->bd", session.run(None, inputs)[0], mask.astype(np.float32)))
        vectors = np.concatenate(blocks)[np.argsort(order)]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def run_minilm(documents: list[str], queries: list[str]) -> tuple[NDArray[np.float32], IndexingCost]:
        with measure_cost() as cost:
            vectors = encode_texts(documents)
        return encode_texts(queries) @ vectors.T, cost

    return run_minilm


def evaluate_peer(peer: Peer, dataset: RetrievalDataset) -> tuple[float, IndexingCost]:
    """Return the peer's nDCG@10 x 100, and its cost of indexing."""
    records = list(dataset.iterate_corpus())
    scores, cost = peer([join_text_fields(record, TEXT_FIELDS) for record in records], list(dataset.queries.values()))
    rankings = [[records[row]["id"] for row in np.argsort(-row_scores, stable=True)[:10]] for row_scores in scores]
    return 100 * fmean(compute_ndcg(*pair, 10) for pair in zip(rankings, dataset.qrels.values(), strict=True)), cost


def evaluate_collection(
    encoder: str, flags: list[str], dataset: RetrievalDataset, store: str
) -> tuple[dict[str, float], IndexingCost]:
    """Index the corpus, and return each mode's nDCG@10 x 100 and the cost of indexing."""
    # Without a title in any record, `--text-field title` is an error.
    fields = [field for field in TEXT_FIELDS if any(record[field] for record in dataset.iterate_corpus())]
    arguments = ["--model", encoder, "--name", "set", "--store", store, *(f"--text-field={field}" for field in fields)]
    with measure_cost() as cost:
        time_firth("index", dataset.corpus_path, *arguments, *flags)
    collection = firth.open("set", store)
    return {mode: collection.evaluate(dataset.directory, mode=mode).mean for mode in MODES}, cost


def print_scores(label: str, scores: list[float]) -> None:
    """Print one row of scores, with their mean."""
    print_row(label, *(f"{score:.1f}" for score in (*scores, fmean(scores))))


def main() -> None:
    """Run the benchmark."""
    parser = create_parser(__doc__)
    parser.add_argument("data_directory", type=Path, metavar="DATA_DIR")
    parser.add_argument("--minilm", action="store_true", help="also run all-MiniLM-L6-v2, which takes minutes")
    parser.add_argument("--no-adapt", action="store_true", help="skip the runs with --adapt")
    parser.add_argument("--encoder", action="append", choices=ENCODERS, help="run only this encoder")
    args = parser.parse_args()
    datasets = [read_retrieval_dataset(path) for path in sorted(args.data_directory.iterdir()) if path.is_dir()]
    if not datasets:
        parser.error(f"{args.data_directory} has no subdirectories. Expected one BEIR-style directory for each set.")
    names, costs = [dataset.name for dataset in datasets], {}

    print(describe_hardware())
    print_header("nDCG@10 × 100", *names, "mean")
    with tempfile.TemporaryDirectory() as store:
        for encoder in args.encoder or ENCODERS:
            time_firth("import", f"hf://minishlab/{encoder}", "--name", encoder.lower(), "--store", store)
            for flags in [[]] if args.no_adapt else [[], ["--adapt"]]:
                label = f"{encoder}, adapted" if flags else encoder
                results = [evaluate_collection(encoder.lower(), flags, dataset, store) for dataset in datasets]
                scores_by_set, costs[label] = zip(*results, strict=True)
                for mode in MODES:
                    print_scores(f"{label}, {mode}", [scores[mode] for scores in scores_by_set])
    peers = {"bm25s": run_bm25s} | ({"all-MiniLM-L6-v2": load_minilm()} if args.minilm else {})
    for label, peer in peers.items():
        peer_scores, costs[label] = zip(*(evaluate_peer(peer, dataset) for dataset in datasets), strict=True)
        print_scores(label, list(peer_scores))

    print_header("indexing, s", *(f"{name}, {clock}" for name in (*names, "total") for clock in ("CPU", "wall")))
    for label, set_costs in costs.items():
        seconds = np.array([(cost.cpu_seconds, cost.wall_seconds) for cost in set_costs])
        print_row(label, *(f"{value:.1f}" for value in (*seconds.ravel(), *seconds.sum(axis=0))))


if __name__ == "__main__":
    main()
