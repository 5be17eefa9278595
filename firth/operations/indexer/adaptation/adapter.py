"""Observes the records of one indexing run, adapts the encoder to them, and encodes them again."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from firth.errors import InputError
from firth.operations.indexer.adaptation.child_process import run_trainer
from firth.operations.indexer.adaptation.job import (
    MIN_PASSAGE_COUNT,
    MIN_PASSAGE_TOKENS,
    MIN_QUERY_COUNT,
    AdaptationJob,
)
from firth.operations.indexer.adaptation.sample import TextSample
from firth.operations.indexer.adaptation.tables import read_token_vectors, replace_token_vectors
from firth.operations.indexer.adaptation_report import AdaptationReport
from firth.operations.indexer.encoders import StaticEncoder
from firth.operations.indexer.schemas import RecordBatch
from firth.utils.progress import log_progress, log_warning
from firth_store.draft import Draft
from firth_store.pieces import TABLE_PREFIX

ADAPTED_OPTION = "adapted"  # in the provenance of every version whose encoder has been adapted
_MAX_PASSAGES = 30_000  # Training reads about this many.
_MAX_QUERIES, _MAX_IDS_PER_QUERY = 15_000, 10
_MAX_QUERY_CHARACTERS = 2_000


class AdaptationOptions(NamedTuple):
    """The options of `firth.index` that apply to adaptation."""

    pairs: Iterable[tuple[str, str, str]]  # each pair's query, its id, and its location for error messages
    device: str
    seed: int


class EncoderAdapter:
    """Pass all live records through `observe_batches`, and their vectors through `replace_vectors`.

    The input can be read only once, so its passages are kept in a temporary file beside `draft`.

    Attributes:
        report: What was done. It is final once `replace_vectors` has been consumed.
    """

    def __init__(self, draft: Draft, encoder: StaticEncoder, options: AdaptationOptions) -> None:
        self._draft, self._encoder, self._device, self._seed = draft, encoder, options.device, options.seed
        self._passages_path = draft.directory.parent / "passages.jsonl"
        self._sample = TextSample(_MAX_PASSAGES, options.seed)
        self.report = AdaptationReport(applied=False, seed=options.seed)
        self._unseen_ids: dict[str, str] = {}  # the location of each id's first pair
        ids_by_query: dict[str, dict[str, None]] = defaultdict(dict)
        for query, record_id, location in options.pairs:
            self._unseen_ids.setdefault(record_id, location)
            ids_by_query[query[:_MAX_QUERY_CHARACTERS]][record_id] = None
        queries = TextSample(_MAX_QUERIES, options.seed)
        queries.add_texts(ids_by_query)
        # Each sampled query's relevant passages, which are filled in as their records are observed.
        self._positives: dict[str, list[str]] = {query: [] for query in queries.list_texts()}
        self._queries_by_id: dict[str, list[str]] = defaultdict(list)
        for query in self._positives:
            for record_id in islice(ids_by_query[query], _MAX_IDS_PER_QUERY):
                self._queries_by_id[record_id].append(query)

    def observe_batches(self, batches: Iterable[RecordBatch]) -> Iterator[RecordBatch]:
        """Yield the encoded `batches` unchanged.

        Raises:
            InputError: A pair's id is in none of them.
        """
        with self._passages_path.open("wb") as file:
            for batch in batches:
                spans, passages = batch.passage_spans or {}, []
                for index, (record_id, text) in enumerate(zip(batch.ids, batch.texts, strict=True)):
                    texts = [text[start:stop] for start, stop in spans[index]] if index in spans else [text]
                    passages += texts
                    if self._unseen_ids.pop(record_id, None):
                        self._add_positives(self._queries_by_id.get(record_id, []), texts)
                self._sample.add_texts(passages)
                file.write(orjson.dumps(passages, option=orjson.OPT_APPEND_NEWLINE))
                yield batch
        if self._unseen_ids:
            record_id, location = next(iter(self._unseen_ids.items()))
            raise InputError(
                f"{location}: no record has the id {record_id[:80]!r} (unknown ids in `pairs`: "
                f"{len(self._unseen_ids):,}). Remove those pairs, or check `id_field`."
            )

    def replace_vectors(self, blocks: Iterable[NDArray[np.float32]]) -> Iterator[NDArray[np.float32]]:
        """Discard `blocks`, adapt the encoder in the draft, and yield its vectors of the observed passages."""
        for _ in blocks:
            pass
        self._adapt_encoder()
        with self._passages_path.open("rb") as file:
            for line in file:
                yield self._encoder.encode(orjson.loads(line))

    def _add_positives(self, queries: list[str], passages: list[str]) -> None:
        """Pair each query with the passage that a search would score its record by."""
        best = [0] * len(queries)
        if queries and len(passages) > 1:
            best = (self._encoder.encode(queries) @ self._encoder.encode(passages).T).argmax(axis=1).tolist()
        for query, index in zip(queries, best, strict=True):
            self._positives[query].append(passages[index])

    def _adapt_encoder(self) -> None:
        start_time = time.perf_counter()
        token_ids, job = self._create_job()
        if self._positives and not job.has_pair_stage:
            log_warning(f"`pairs` is not used: it needs at least {MIN_QUERY_COUNT} distinct queries with known words.")
        if not job.has_text_stage:
            log_warning(
                f"Adapting to the text needs {MIN_PASSAGE_COUNT} distinct passages of {MIN_PASSAGE_TOKENS} or more "
                f"tokens, and the collection has {job.sample_count}."
            )
            if not job.has_pair_stage:
                return
        pair_clause = f" and {len(job.pairs):,} pairs" if job.has_pair_stage else ""
        log_progress(f"Adapting the encoder to {job.sample_count:,} passages{pair_clause}")
        vectors, self.report = run_trainer(job, self._device, self._seed, self._passages_path.parent)
        if self.report.applied:
            table = replace_token_vectors(self._encoder.table, token_ids, vectors)
            self._draft.unlink_files(TABLE_PREFIX)
            table.write(self._draft)
            self._encoder = StaticEncoder(table)
        self.report.seconds = round(time.perf_counter() - start_time, 3)

    def _create_job(self) -> tuple[NDArray[np.int32], AdaptationJob]:
        """Return the ids of the tokens that occur, and the job, in which they are renumbered."""
        passages, queries = self._sample.list_texts(), list(self._positives)
        counts = self._encoder.count_tokens(passages)
        passages = [text for text, count in zip(passages, counts, strict=True) if count >= MIN_PASSAGE_TOKENS]
        sample_count = len(passages)
        queries = [query for query, count in zip(queries, self._encoder.count_tokens(queries), strict=True) if count]
        positives = chain.from_iterable(sorted(self._positives[query]) for query in queries)
        indexes = {text: index for index, text in enumerate(dict.fromkeys(chain(passages, positives)))}
        pairs = {
            (query_index, indexes[text])
            for query_index, query in enumerate(queries, len(indexes))
            for text in self._positives[query]
        }
        ids, offsets = self._encoder.tokenize([*indexes, *queries])
        is_used = np.bincount(ids) > 0
        token_ids = np.flatnonzero(is_used).astype(np.int32)
        return token_ids, AdaptationJob(
            vectors=read_token_vectors(self._encoder.table, token_ids),
            token_ids=(np.cumsum(is_used, dtype=np.int32) - 1)[ids],
            offsets=offsets,
            sample_count=sample_count,
            pairs=np.array(sorted(pairs), np.int64).reshape(-1, 2),
        )
