"""`Model`: one version of a model, opened from a local store."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import firth
from firth.catalog.descriptions import format_shape
from firth.collection.duplicates.schemas import DuplicatesResponse
from firth.core.embeddings import Embeddings
from firth.core.lookup import BatchTextEncoder
from firth.core.requests import QueryRequest, Weighting
from firth.core.responses import ResponseT
from firth.core.text_arguments import check_encode_options, to_text_list
from firth.core.text_encoding import encode_texts
from firth.core.truncation import check_dimensions, truncate_vectors
from firth.errors import InputError, UnknownWordError
from firth.evaluation import evaluator
from firth.evaluation.beir import TEXT_FIELDS
from firth.evaluation.retrieval import RetrievalOptions
from firth.evaluation.schemas import EvaluationResult
from firth.export.exporter import ExportResult, UnfitPolicy, export_vectors
from firth.queries.documents.schemas import SearchMode
from firth.queries.methods import ModelOrRef, QueryMethods
from firth.queries.registry import get_spec
from firth.queries.spec import add_suggestions
from firth.utils.concurrency import SINGLE_THREADED_BLAS
from firth_store.sparse import SparseMatrix
from firth_store.store import Store
from firth_store.version import Version


class Model(QueryMethods):
    """An immutable version of a model, as returned by `firth.open` and `firth.publish`. It is thread-safe.

    Its files are memory-mapped, so opening is fast at any size, and processes share one copy. `len(model)` is the
    vocabulary size, or a collection's number of records. `word in model` tests whether a lookup finds the word in the
    vocabulary.

    Attributes:
        ref: The version's REF, such as "wiki@3".
        version: The stored version, with its manifest.
        embeddings: The vocabulary and vectors that the query handlers read.
    """

    def __init__(self, version: Version) -> None:
        self.ref = version.ref
        self.version = version
        self.embeddings = Embeddings(version)

    def __repr__(self) -> str:
        collection = self.version.manifest.content.collection
        shape = format_shape(len(self), collection.dim, "records") if collection else format_shape(len(self), self.dim)
        return f"<firth.Model {self.ref}: {shape}>"

    def __len__(self) -> int:
        collection = self.version.manifest.content.collection
        return collection.record_count if collection else len(self.embeddings.words)

    def __contains__(self, word: str) -> bool:
        return self.embeddings.find_row(word) is not None

    @property
    def dim(self) -> int:
        """The dimension of the word vectors, or 0 if the model has none."""
        return self.version.manifest.content.dim

    @cached_property
    def vectors(self) -> NDArray[np.float32]:
        """The read-only (words, dim) matrix, whose row i is the vector of `words[i]`.

        A compressed model's vectors are decompressed into memory. A sparse model's are a SciPy CSR array.
        """
        if isinstance(self.embeddings.vectors, SparseMatrix):
            return self.embeddings.vectors.csr  # type: ignore[no-any-return]
        vectors = self.embeddings.vectors[:]
        vectors.flags.writeable = False
        return vectors

    @cached_property
    def words(self) -> list[str]:
        """The whole vocabulary, in row order."""
        return self.embeddings.words.get_first_words(len(self.embeddings.words))

    def encode(
        self, texts: str | Iterable[str], weighting: Weighting = None, *, dimensions: int | None = None
    ) -> NDArray[np.float32]:
        """Return the unit vector of each text. A text with no known token gets a zero vector.

        Args:
            texts: A string, or a list, tuple, generator, NumPy array or pandas Series of strings.
            weighting: For a word model, "mean" or "sif" overrides the version's own pooling.
            dimensions: Keep this many leading dimensions, and renormalise. The model's axes must be ordered by
                variance, as those of potion models and of `firth.compress(dim=...)` are.

        Returns:
            A float32 array of shape (texts, dim), or (dim,) for a single string.

        Raises:
            InputError: An item is not a string, or the model does not support `weighting` or `dimensions`.
            UnsupportedQueryError: The model cannot embed texts.
        """
        encoder = self.embeddings.text_encoder
        if weighting is None and dimensions is None and isinstance(encoder, BatchTextEncoder):
            # A static model encodes a short text in microseconds, and rejects invalid items itself.
            try:
                if type(texts) is list:
                    return encoder.encode_texts(texts, None)
                if type(texts) is str:
                    return encoder.encode_texts((texts,), None).ravel()
            except (TypeError, UnicodeError):
                pass  # The general path reports the item, or replaces its lone surrogates.
        check_encode_options(weighting, dimensions)
        if dimensions is not None:
            check_dimensions(self.embeddings, dimensions)
        text_list = to_text_list([texts] if isinstance(texts, str) else texts)
        vectors = truncate_vectors(encode_texts(self.embeddings, text_list, weighting).vectors, dimensions)
        return vectors[0] if isinstance(texts, str) else vectors

    def execute(
        self, request: QueryRequest, response_type: type[ResponseT], others: Sequence[ModelOrRef] = ()
    ) -> ResponseT:
        """Run a validated request in this process. See `QueryMethods.execute`."""
        versions = [self.embeddings, *map(self._open_other, others or request.refs)]
        try:
            # BLAS would split each long dot product across threads, which takes milliseconds on a busy machine.
            with SINGLE_THREADED_BLAS if self.embeddings.is_sparse else nullcontext():
                return response_type.model_validate(get_spec(type(request)).execute(versions, request))
        except UnknownWordError as error:
            add_suggestions(error, versions)
            raise

    def _open_other(self, other: ModelOrRef) -> Embeddings:
        if not isinstance(other, str | Model):
            raise InputError(f"Found {other!r}, expected a local model or a REF in the store of {self.ref}.")
        return (open(other, self.version.store_root) if isinstance(other, str) else other).embeddings

    def duplicates(
        self, min_score: float = 0.9, *, filter: Mapping[str, object] | None = None, exact: bool = False
    ) -> DuplicatesResponse:
        """Find the clusters of near-duplicate records in a collection. Servers do not offer this, due to its cost.

        Args:
            min_score: The lowest cosine between a cluster's first record and each of its other records.
            filter: Compare only the records that match these conditions, as in `search`.
            exact: Compare all pairs, in quadratic time, even if there are more than 20,000 records.

        Returns:
            The `clusters`, largest first. The first of each one's `records` is the one to keep.

        Raises:
            InputError: `min_score` is not in (0, 1], or `filter` is invalid.
            UnsupportedQueryError: The model is not a collection.
        """
        from firth.collection.duplicates.finder import find_duplicates  # It imports SciPy.

        return find_duplicates(self.embeddings, min_score, filter, exact)

    def evaluate(
        self,
        *files: str | os.PathLike[str],
        top: int = evaluator.DEFAULT_TOP,
        encoding: str | None = None,
        weighting: Weighting = None,
        mode: SearchMode | None = None,
        split: str | None = None,
        ignore_identical_ids: bool = False,
    ) -> EvaluationResult:
        """Score the model on analogies, word pairs, sentence pairs and retrieval datasets.

        For retrieval, a collection searches its own records. A plain model indexes the dataset's corpus in a temporary
        store.

        Args:
            *files: The datasets. The kind of each is detected from its content. A directory is a retrieval dataset
                in BEIR's layout.
            top: Search only this many of the most frequent words for the answers to analogies.
            encoding: The files' encoding. Defaults to UTF-8; a byte order mark takes precedence.
            weighting: For sentence pairs, "mean" or "sif". Defaults to the version's own pooling.
            mode: For retrieval, "hybrid", "dense" or "lexical". Defaults to a collection's default for a text, and to
                "dense" for any other model.
            split: For retrieval, read the judgements in qrels/SPLIT.tsv. Defaults to qrels.tsv, or else to "test".
            ignore_identical_ids: For retrieval, omit a result that has its query's id, as BEIR does. Set it if the
                queries are in the corpus, as ArguAna's are.

        Returns:
            Each file's score and coverage in `results`, and the scores' `mean`. For retrieval, the score is
            100 times nDCG@10, and the result also has `recall_at_10`, `recall_at_100` and `mrr_at_10`.

        Raises:
            InputError: A file is none of these kinds of dataset, or no judged id is among the searched documents.
            UnsupportedQueryError: The model lacks the word vectors or the text vectors that a file needs.
        """
        retrieval = RetrievalOptions(self._index_corpus, mode, split, ignore_identical_ids)
        return evaluator.evaluate(self.embeddings, [Path(file) for file in files], top, encoding, weighting, retrieval)

    def _index_corpus(self, records: Iterable[object], store_root: Path) -> Embeddings:
        return firth.index(records, "corpus", model=self, text_field=TEXT_FIELDS, store=store_root).embeddings

    def export(
        self,
        file: str | os.PathLike[str],
        format: str | None = None,
        *,
        unfit: UnfitPolicy = "refuse",
        force: bool = False,
    ) -> ExportResult:
        """Write the vectors in another tool's format.

        Args:
            file: The output path. For the format "model2vec", it is a directory.
            format: The format's name. Defaults to the one that the suffix of `file` implies.
            unfit: For words that the format cannot represent: "refuse" raises an error, "skip" omits them, and
                "underscore" replaces their whitespace.
            force: Whether to replace an existing file or side file that is not Firth's own unmodified output.

        Returns:
            The format and the files that were written.

        Raises:
            InputError: The format is unknown or cannot represent the model, or a file exists and `force` is false.
        """
        return export_vectors(self.embeddings, Path(file), format, unfit, Store(self.version.store_root), force)


def open(ref: str, store: str | os.PathLike[str] | None = None) -> Model:
    """Open a version of a model in a local store.

    Args:
        ref: "wiki@3", "wiki@latest", "wiki@ALIAS", or "wiki" for its prod alias or else its latest version.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.

    Returns:
        The model. It stays on this version even if the REF later moves.

    Raises:
        InputError: `ref` is malformed.
        UnknownModelError: `ref` names no version in the store.
        DamagedVersionError: The version's files do not match its manifest.
        UnsupportedVersionError: The version needs a newer release of Firth.
    """
    return Model(Store(store).open(ref))
