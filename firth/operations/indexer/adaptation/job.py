"""The data that the indexer and `firth_trainer.adaptation` exchange through a directory."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

JOB_FILE, VECTORS_FILE, REPORT_FILE, ERROR_FILE = "job.npz", "vectors.npy", "report.json", "error.txt"
MIN_PASSAGE_TOKENS = 4
MIN_PASSAGE_COUNT = 100
MIN_QUERY_COUNT = 50
# For each stage. It bounds the time and the distance from the original table, which validation on the collection
# alone does not: the held-out score can still rise after real queries have begun to suffer.
MAX_STEPS = 50


class AdaptationJob(NamedTuple):
    """Tokenized training data. A token's id is its row in `vectors`, which has only the tokens that occur.

    Passages and queries are distinct, and sorted by a hash of their text. The trainer holds out the first of each, so
    repeated runs on a growing collection validate on texts that no earlier run has trained on.
    """

    vectors: NDArray[np.float32]  # (tokens, dim), with the table's weights applied
    token_ids: NDArray[np.int32]  # of the sampled passages, the pairs' other passages, and the queries, in that order
    offsets: NDArray[np.int64]  # Text i has `token_ids[offsets[i] : offsets[i + 1]]`.
    sample_count: int  # the number of sampled passages
    pairs: NDArray[np.int64]  # (pairs, 2): the text indexes of a query and a relevant passage, sorted by query

    @property
    def has_text_stage(self) -> bool:
        return self.sample_count >= MIN_PASSAGE_COUNT

    @property
    def has_pair_stage(self) -> bool:
        return len(np.unique(self.pairs[:, 0])) >= MIN_QUERY_COUNT

    def save(self, directory: Path) -> None:
        arrays: dict[str, Any] = self._asdict()
        np.savez(directory / JOB_FILE, **arrays)

    @classmethod
    def load(cls, directory: Path) -> Self:
        with np.load(directory / JOB_FILE) as arrays:
            return cls(**{**arrays, "sample_count": int(arrays["sample_count"])})
