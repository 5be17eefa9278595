"""Publishes words and vectors as a new version."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firth.core.algorithm_registry import has_text_encoder
from firth.core.drift_reporting import get_library_releases
from firth.core.lineage import serves_collection
from firth.core.pooling import Pooling, contradicts_frequency_order, fit_pooling
from firth.errors import InputError, check_choice
from firth.model import Model
from firth.search.index_builder import IndexChoice, build_index, build_inverted_index
from firth.text.drift.probes import write_probes
from firth.text.terms import write_entry_aliases
from firth.text.tokenizer import Tokenizer, is_unicode
from firth.utils.progress import log_warning
from firth_store.draft import Draft
from firth_store.manifest import ContentRecord, MethodRecord, Provenance, SubwordConfig
from firth_store.matrix import DenseMatrix, make_block_slices
from firth_store.ngrams import SUBWORD_ROWS
from firth_store.sparse import SparseMatrix
from firth_store.store import Store
from firth_store.vocabulary import make_vocabulary_arrays


def publish(
    name: str,
    words: Sequence[str],
    vectors: ArrayLike,
    *,
    counts: ArrayLike | None = None,
    tokenizer: Tokenizer | None = None,
    index: IndexChoice = "auto",
    store: str | os.PathLike[str] | None = None,
    provenance: Provenance | None = None,
    tables: Mapping[str, NDArray[Any]] | None = None,
) -> Model:
    """Store words and their vectors as the next version of `name`.

    Args:
        name: The model's name.
        words: The distinct words, most frequent first.
        vectors: An array of shape (len(words), dim). It is stored as float32.
        counts: Each word's corpus frequency. By default, counts are estimated from rank by Zipf's law.
        tokenizer: The rules for splitting query texts. By default, the "words" tokenizer, preserving case.
        index: "exact", "approximate", or "auto" to choose by the model's size.
        store: The store's directory. The default is FIRTH_STORE, or else the user data directory.
        provenance: The origin to record in the manifest. By default, the algorithm is "external".
        tables: Additional arrays to store by name, such as those that continued training needs.

    Returns:
        The published version, opened.

    Raises:
        InputError: `name` is invalid, a word is empty or repeated, a value is not finite, every vector is zero, or the
            lengths of `words`, `vectors` and `counts` differ.
    """
    target = Store(store)
    target.check_writable_name(name)
    matrix, encoded_words = _validate_vectors(words, vectors), [word.encode() for word in words]
    counts = None if counts is None else _to_array(counts, np.float64, "counts")
    tokenizer, provenance = tokenizer or Tokenizer(lowercase=False), provenance or Provenance(algo="external")
    with target.create_draft() as draft:
        for array_name, array in {**(tables or {}), "vectors": matrix}.items():
            draft.add_array(array_name, array)
        return publish_draft(
            target, draft, name, encoded_words, counts=counts, tokenizer=tokenizer, provenance=provenance, index=index
        )


def publish_draft(
    store: Store,
    draft: Draft,
    name: str,
    words: list[bytes],
    *,
    counts: NDArray[Any] | None,
    tokenizer: Tokenizer,
    provenance: Provenance,
    index: IndexChoice = "auto",
    ngrams: SubwordConfig | None = None,
    counts_estimated: bool = False,
    method: MethodRecord | None = None,
    inherits_tokenizer_files: bool = False,
    pooling: Pooling | Literal["fit"] | None = "fit",
    inherits_stems: bool = False,
) -> Model:
    """Complete `draft` with its vocabulary, index and manifest, and publish it as the next version of `name`.

    Args:
        store: The store that created `draft`.
        draft: Contains the word vectors, if any, and the files that `ngrams` and `method` require.
        name: The model's name.
        words: The UTF-8 spelling of each row.
        counts: Each word's corpus frequency, or None to estimate it from rank.
        tokenizer: The rules for splitting query texts.
        provenance: The origin to record in the manifest.
        index: The kind of search index, for dense vectors.
        ngrams: The subword configuration, if the draft has subword vectors.
        counts_estimated: Whether `counts` are estimates.
        method: The algorithm that serves the draft's additional arrays.
        inherits_tokenizer_files: The draft already has its parent's tokenizer probes, so none are recorded.
        pooling: The default pooling of word vectors, "fit" to fit one, or None for their mean. It is ignored if
            `method` embeds texts itself.
        inherits_stems: `pooling` already has the stem rows of `words`, so they are not fitted.

    Raises:
        InputError: `counts` or `index` is invalid, or every vector is zero.
    """
    check_choice("`index`", index, IndexChoice)
    if counts is None:  # By Zipf's law, frequency is inversely proportional to rank.
        counts, counts_estimated = len(words) * 10 // np.arange(1, len(words) + 1), True
    if counts.shape != (len(words),) or not 0 <= counts.min() <= counts.max() < 2**63:
        raise InputError(f"`counts` must have one non-negative count for each of the {len(words):,} words.")
    if (matrix := draft.load_vectors()) is not None:
        blocks = make_block_slices(len(matrix.values), matrix.dim)
        if not any(matrix.values[block].any() for block in blocks):
            raise InputError("Every vector is all zeros, so no similarity is defined.")
    for array_name, array in {**make_vocabulary_arrays(words), "counts": counts.astype(np.int64)}.items():
        draft.add_array(array_name, array)
    if tokenizer.rules > 1:
        write_entry_aliases(draft, words)
    if not inherits_tokenizer_files:
        has_probes = write_probes(draft, words, tokenizer, method)
        libraries = get_library_releases(tokenizer, has_probes) | provenance.libraries
        provenance = provenance.model_copy(update={"libraries": libraries})
    if matrix is None or has_text_encoder(method):
        pooling = None
    elif pooling == "fit":
        has_arbitrary_counts = counts_estimated and contradicts_frequency_order(words)  # The mean then scores higher.
        pooling = None if has_arbitrary_counts else fit_pooling(matrix, counts.astype(np.int64))
    if pooling and matrix is not None and not inherits_stems:
        pooling = pooling.fit_stems(matrix, words, counts.astype(np.int64), tokenizer)
    features = {
        "dense": isinstance(matrix, DenseMatrix),
        "sparse": isinstance(matrix, SparseMatrix),
        "quantised": isinstance(matrix, DenseMatrix) and matrix.scales is not None,
        "subwords": ngrams is not None,
        "sparse-subwords": (draft.directory / f"{SUBWORD_ROWS}.npy").exists(),
        "text-options": tokenizer.has_options,
        "tokenizer-2": tokenizer.rules == 2,
        "weighted-pooling": pooling is not None,
    }
    content = ContentRecord(
        requires=[feature for feature, is_used in features.items() if is_used] + ([method.name] if method else []),
        words=len(words),
        dim=0 if matrix is None else matrix.dim,
        tokenizer=tokenizer.model_dump(),
        counts_estimated=counts_estimated,
        subwords=ngrams,
        method=method,
        pooling=pooling.save(draft) if pooling else None,
    )
    if isinstance(matrix, SparseMatrix):
        build_inverted_index(draft, matrix)
    draft.seal(content, provenance, build_index(draft, index) if features["dense"] else None)
    if serves_collection(store, name):
        log_warning(f"{name!r} is a collection, and its new version has no records to search. Check `name`.")
    return Model(store.publish(name, draft))


def _to_array(values: ArrayLike, dtype: type[np.floating], name: str) -> NDArray[Any]:
    try:
        with np.errstate(over="ignore"):
            return np.asarray(values, dtype)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {name} are not an array of numbers: {error}") from error


def _validate_vectors(words: Sequence[str], vectors: ArrayLike) -> NDArray[np.float32]:
    matrix = _to_array(vectors, np.float32, "vectors")
    if matrix.ndim != 2 or len(matrix) != len(words) or not matrix.size:
        raise InputError(f"Found vectors of shape {matrix.shape} for {len(words):,} words; expected a row for each.")
    if isinstance(words, str) or not all(isinstance(word, str) and word and is_unicode(word) for word in words):
        raise InputError("`words` must be a list of non-empty strings of valid Unicode.")
    if len(set(words)) < len(words):
        word, count = Counter(words).most_common(1)[0]
        raise InputError(f"The word {word!r} is listed {count} times. Keep one vector for each word.")
    if not (finite := np.isfinite(matrix).all(axis=1)).all():
        raise InputError(f"The vector of {words[int(finite.argmin())]!r} is not all finite float32 numbers.")
    return matrix
