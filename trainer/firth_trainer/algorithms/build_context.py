"""The argument and the result of an algorithm's `build` function."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from firth.evaluation.evaluator import Datasets, score_datasets
from firth.evaluation.scoring import EvaluationTarget, make_row_reader
from firth.search.index_builder import IndexChoice
from firth.text.spelling import find_entry
from firth.text.tokenizer import Tokenizer, strip_tag
from firth.utils.progress import log_warning
from firth_store.draft import Draft
from firth_store.manifest import MethodRecord, SubwordConfig
from firth_store.matrix import DenseMatrix, RowSelector
from firth_store.sparse import CsrArray
from firth_trainer.config.options import TrainingOptions
from firth_trainer.core.base_trainer import Trainer
from firth_trainer.core.tables import Floats
from firth_trainer.core.training_loop import ScoreFunction, require_finite
from firth_trainer.corpus.corpus import Corpus
from firth_trainer.warm_start import ParentModel

OptionsT = TypeVar("OptionsT", bound=TrainingOptions, covariant=True)


class TrainFunction(Protocol):
    """The type of `BuildContext.train`."""

    def __call__(self, trainer: Trainer, score: ScoreFunction = ...) -> dict[str, float]:
        """Run all epochs, with progress, checkpoints and resuming. Return the seconds of each training stage."""


@dataclass(frozen=True)
class BuildResult:
    """What the pipeline needs to publish a model.

    Attributes:
        vectors: One row per word, dense or sparse. None if the model has none, or if `build` wrote them to the draft.
        method: Names the class that serves the model, if it supports more than the vector queries.
        scores: The algorithm's own metrics, such as a validation perplexity.
        centre: Whether to subtract the mean from dense `vectors`.
        index: The kind of search index to build.
        vocabulary: The published words and their counts, if they are not the corpus's.
        subword_config: The n-gram settings, if the draft has a subword table.
        seconds: The duration of each stage. By default, all of `build` counts as training.
    """

    vectors: Floats | CsrArray | None
    method: MethodRecord | None = None
    scores: dict[str, float] = field(default_factory=dict)
    centre: bool = False
    index: IndexChoice = "auto"
    vocabulary: tuple[list[str], NDArray[np.int64]] | None = None
    subword_config: SubwordConfig | None = None
    seconds: dict[str, float] | None = None


@dataclass(frozen=True)
class BuildContext(Generic[OptionsT]):
    """The inputs of a run, and the pipeline's services.

    Attributes:
        parent: The version that the run continues, if any.
        datasets: The evaluation data, which may be empty.
        draft: The unpublished version, to which `build` adds the algorithm's own arrays.
        scratch: A temporary directory.
        train: Runs a `Trainer`. Call it at most once.
    """

    corpus: Corpus
    options: OptionsT
    tokenizer: Tokenizer
    parent: ParentModel | None
    datasets: Datasets
    draft: Draft
    scratch: Path
    train: TrainFunction

    def write_vectors(self, vectors: Floats | CsrArray, subtract_mean: bool) -> None:
        """Add `vectors` to the draft. Raise `DivergedError` if they are not finite."""
        if not isinstance(vectors, np.ndarray):
            require_finite(vectors.data, self.options)
            self.draft.add_sparse("vectors", vectors)
            return
        centre = np.zeros(1, np.float32)
        if subtract_mean:
            self.draft.add_array("centre", centre := vectors.mean(axis=0, dtype=np.float64).astype(np.float32))
        blocks = DenseMatrix(vectors).iterate_blocks()
        self.draft.add_matrix("vectors", (require_finite(block - centre, self.options) for block in blocks))

    def score_vectors(self, words: list[str], read_vectors: Callable[[RowSelector], Floats]) -> dict[str, float]:
        """Return the scores of `firth eval` by file name, and their mean. Files with no known word are omitted."""
        rows = {word: row for row, word in enumerate(words)}
        if self.tokenizer.tagged:  # An untagged word means its most frequent sense.
            rows = {strip_tag(word): row for word, row in reversed(rows.items())} | rows

        def find_row(word: str) -> int | None:
            return entry[0] if (entry := find_entry(rows.get, self.tokenizer, word)) else None

        evaluation = score_datasets(EvaluationTarget("", len(words), find_row, read_vectors), self.datasets)
        scores = {result.file: result.score for result in evaluation.results} | {"mean": evaluation.mean}
        return {name: score for name, score in scores.items() if score is not None}

    def score_draft(self, words: list[str]) -> dict[str, float]:
        """Score the draft's vectors, if there are any and `datasets` is not empty."""
        if not self.datasets:
            return {}
        if (vectors := self.draft.load_vectors()) is None:
            log_warning(f"`evaluation` scores word vectors, and this {self.options.algo} model has none.")
            return {}
        return self.score_vectors(words, make_row_reader(vectors))
