"""Scores a version's search results against relevance judgements."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

from firth.algorithms.document_model import DocumentModel
from firth.collection.collection import open_collection
from firth.core.embeddings import Embeddings
from firth.errors import InputError, UnknownTextError
from firth.evaluation.beir import RetrievalDataset
from firth.evaluation.ranking_metrics import compute_ndcg, compute_recall, compute_reciprocal_rank
from firth.evaluation.schemas import RetrievalScore
from firth.queries.documents.fields import SimilarDocumentsFields
from firth.queries.documents.handlers import plan_search
from firth.queries.documents.schemas import RecordSearchRequest, SearchMode
from firth.queries.spec import SearchPlan
from firth.utils.progress import create_progress_bar, log_progress, log_warning

# Indexes records with the evaluated model, in the store at the given path. The indexer is in a higher layer.
CorpusIndexer = Callable[[Iterable[dict[str, Any]], Path], Embeddings]

_BATCH_SIZE = 256


@dataclass(frozen=True)
class RetrievalOptions:
    """How to evaluate on BEIR-style directories. `Model.evaluate` describes the options."""

    index_corpus: CorpusIndexer
    mode: SearchMode | None = None
    split: str | None = None
    ignore_identical_ids: bool = False


def score_retrieval(embeddings: Embeddings, dataset: RetrievalDataset, options: RetrievalOptions) -> RetrievalScore:
    """Search for each judged query, and return the mean of each metric. A query without results scores 0.

    Raises:
        InputError: No judged id is among the searched documents, or the version does not support `options.mode`.
        UnsupportedQueryError: The version has neither documents nor text vectors.
    """
    mode = options.mode or _get_default_mode(embeddings)
    totals, answered_count = dict.fromkeys(("score", "recall_at_10", "recall_at_100", "mrr_at_10"), 0.0), 0
    with _open_documents(embeddings, dataset, mode, options.index_corpus) as target:
        document_count, missing_ids = _check_judged_ids(target, dataset, is_corpus=target is not embeddings)
        # An approximate search's candidates depend on k, so the top 10 are those of a request for 10.
        top_10, top_100 = (_rank_queries(target, dataset, mode, k, options.ignore_identical_ids) for k in (10, 100))
        with create_progress_bar("searching", len(dataset.queries), " queries") as bar:
            for grades, ranking, long_ranking in zip(dataset.qrels.values(), top_10, top_100, strict=True):
                totals["score"] += compute_ndcg(ranking, grades, 10)
                totals["recall_at_10"] += compute_recall(ranking, grades, 10)
                totals["recall_at_100"] += compute_recall(long_ranking, grades, 100)
                totals["mrr_at_10"] += compute_reciprocal_rank(ranking, grades, 10)
                answered_count += bool(ranking)
                bar.update(1)
    means = {name: 100 * total / len(dataset.queries) for name, total in totals.items()}
    return RetrievalScore(
        file=dataset.name,
        kind="retrieval",
        covered=answered_count,
        total=len(dataset.queries),
        coverage=answered_count / len(dataset.queries),
        skipped=dataset.skipped,
        sections={},
        ndcg_at_10=means["score"],
        **means,
        mode=mode,
        qrels=dataset.qrels_name,
        searched="version" if target is embeddings else "corpus",
        documents=document_count,
        missing_ids=missing_ids,
    )


def _get_default_mode(embeddings: Embeddings) -> SearchMode:
    """Return a collection's default for a text. Any other model is scored by its own vectors, without BM25."""
    if (record := embeddings.version.manifest.content.collection) is None:
        return "dense"
    return "hybrid" if record.vector_field is None else "lexical"


@contextmanager
def _open_documents(
    embeddings: Embeddings, dataset: RetrievalDataset, mode: SearchMode, index_corpus: CorpusIndexer
) -> Iterator[Embeddings]:
    """Yield the version to search: `embeddings` itself, or a temporary collection of the dataset's corpus."""
    if _searches_own_documents(embeddings, dataset, mode):
        yield embeddings
        return
    embeddings.require_ability("texts")
    records = dataset.iterate_corpus()
    log_progress(f"Indexing {dataset.corpus_path} with {embeddings.ref} in a temporary store")
    with TemporaryDirectory(prefix="firth-eval-") as store_root:
        yield index_corpus(records, Path(store_root))


def _searches_own_documents(embeddings: Embeddings, dataset: RetrievalDataset, mode: SearchMode) -> bool:
    if embeddings.version.manifest.content.collection:
        return True
    if "documents" not in embeddings.abilities:
        return False
    if dataset.corpus_path is None or embeddings.is_sparse:  # A sparse model cannot index a corpus.
        return True
    if mode != "dense":
        return False
    # Line numbers are the default ids, so those of an unrelated corpus would match in part.
    ids, match_count = embeddings.get_algorithm("documents", DocumentModel).ids, 0
    for record in dataset.iterate_corpus():
        if ids.find_row(record["id"]) is not None:
            match_count += 1
        elif record["text"]:  # Training may omit an empty document.
            return False
    return match_count == len(ids)


def _check_judged_ids(target: Embeddings, dataset: RetrievalDataset, is_corpus: bool) -> tuple[int, list[str]]:
    """Return the number of documents in `target`, and the judged ids that it lacks, with a warning.

    Raises:
        InputError: It lacks all of them.
    """
    find_document: Callable[[str], object]
    if record := target.version.manifest.content.collection:
        collection = open_collection(target)
        find_document, document_count, ids = collection.find_record, record.record_count, collection.segments[-1].ids
    else:
        ids = target.get_algorithm("documents", DocumentModel).ids
        find_document, document_count = ids.find_row, len(ids)
    judged_ids = dict.fromkeys(document_id for grades in dataset.qrels.values() for document_id in grades)
    if missing_ids := [document_id for document_id in judged_ids if find_document(document_id) is None]:
        description = (
            f"{dataset.corpus_path if is_corpus else target.ref} lacks {len(missing_ids):,} of the {len(judged_ids):,} "
            f"documents that {dataset.directory / dataset.qrels_name} judges, such as {missing_ids[0]!r:.80}"
        )
        if len(missing_ids) == len(judged_ids):
            raise InputError(f"{description}. Its ids look like {ids[0]!r:.80}. Use the same ids in both.")
        log_warning(f"{description}. The relevant ones count as not found.")
    return document_count, missing_ids


def _rank_queries(
    target: Embeddings, dataset: RetrievalDataset, mode: SearchMode, k: int, ignore_identical_ids: bool
) -> Iterator[list[str]]:
    """Yield the ids of each query's first `k` results."""
    queries = list(dataset.queries.items())
    for start in range(0, len(queries), _BATCH_SIZE):
        batch = dict(queries[start : start + _BATCH_SIZE])
        for query_id, ids in zip(batch, _search(target, batch.values(), mode, k + ignore_identical_ids), strict=True):
            yield [document_id for document_id in ids if not (ignore_identical_ids and document_id == query_id)][:k]


def _search(target: Embeddings, texts: Iterable[str], mode: SearchMode, k: int) -> list[list[str]]:
    """Return the ids of each text's results. A text with no known token has none."""
    rankings: list[list[str]] = []
    plans: list[tuple[list[str], SearchPlan]] = []
    for text in texts:
        rankings.append([])
        if text.strip():
            with suppress(UnknownTextError):
                request = RecordSearchRequest.parse({"text": text, "k": k, "mode": mode})
                plans.append((rankings[-1], plan_search(target, request)))
    results = plans[0][1].searcher.search([plan.search for _, plan in plans]) if plans else []
    for (ranking, plan), result in zip(plans, results, strict=True):
        response = cast(SimilarDocumentsFields, plan.build_response(result))
        ranking += [hit["id"] for hit in response["results"]]
    return rankings
