"""An opened version's vocabulary, vectors, tokenizer and searcher."""

import math
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from firth.core import algorithm_registry
from firth.core.algorithm_registry import Ability, Algorithm
from firth.core.limits import MAX_WORD_LENGTH
from firth.core.pooling import Pooling
from firth.core.requests import Weighting
from firth.errors import InputError
from firth.search.brute_force import RowFilter
from firth.search.inverted_index import InvertedSearcher
from firth.search.scoring import StoredVectors, l2_normalize
from firth.search.searcher import Searcher
from firth.text.decorated_keys import find_decorated_rows, find_decorations
from firth.text.drift.english import EnglishStemInference
from firth.text.drift.forms import load_reduction_hook
from firth.text.drift.probes import load_probes
from firth.text.spelling import find_entry, join_phrases
from firth.text.terms import EntryIndex, TextSplitter
from firth.text.tokenizer import Tokenizer, list_fallback_spellings, strip_tag
from firth.utils.cache import memoize_by_word
from firth_store.matrix import DenseMatrix, make_block_slices
from firth_store.sparse import SparseMatrix
from firth_store.version import Version

Result = TypeVar("Result")
AlgorithmT = TypeVar("AlgorithmT", bound=Algorithm)

ERASED_ARRAY = "erased"  # the directions that hard debiasing removed from the neutral words
_CLITIC = re.compile(r"'s$|^(?:[cdjlmnst]|qu)'(?=...)", re.IGNORECASE)
_MAX_SUGGESTIONS = 5
_SUGGESTION_CANDIDATE_COUNT = 100_000  # the most frequent words; bounds an unknown word's cost to a few milliseconds
_SIF_SMOOTHING = 1e-3
_SIF_WORD_COUNT = 20_000
_SPARSE_WORD_COST, _COLUMNS_PER_LOOKUP = 40, 400  # for the slowest operation, which converts a vector to dense


def make_zero_vector_error(word: str) -> InputError:
    """Return the error for a query that needs the direction of a zero vector."""
    return InputError(f"The vector of {word[:80]!r} is all zeros, so its cosine similarity is undefined.")


def load_tokenizer(version: Version) -> Tokenizer:
    """Return the tokenizer in the manifest. Raise UnsupportedVersionError if this release does not implement it."""
    try:
        return Tokenizer.from_manifest(version.manifest.content.tokenizer)
    except ValueError as error:
        raise version.make_unsupported_error("support for its tokenizer") from error


class Embeddings:
    """The read-only state that queries run against. Thread-safe. Arrays are memory-mapped on first use.

    Attributes:
        algorithm: The version's inference code, if it has more than word vectors. See `get_algorithm`.
        text_encoder: `algorithm` if it embeds texts itself. If None, a text's vector pools its words' vectors.
        composes_words: Whether words outside the vocabulary get vectors, from n-grams or from word pieces.
        find_entry: Returns a word's row and vocabulary spelling, or None. Unlike `find_row`, it does not validate the
            word's type or length.
    """

    def __init__(self, version: Version) -> None:
        self.ref, self.version, content = version.ref, version, version.manifest.content
        self.words = version.load_vocabulary()
        self.abilities = algorithm_registry.get_abilities(content)
        self.algorithm = algorithm_registry.load_algorithm(version, self.words)
        if "vectors" in self.abilities:
            self.vectors  # noqa: B018 (loading validates the file's header)
        self.text_encoder = self.algorithm if "texts" in algorithm_registry.get_algorithm_abilities(content) else None
        self.is_sparse = "vectors" in self.abilities and "dense" not in self.abilities
        self.subwords = version.load_subwords()
        self.composes_words = bool(self.subwords or (self.algorithm and self.algorithm.encodes_words))
        tokenizer = load_tokenizer(version)
        self.reduction_hook = load_reduction_hook(version, self.words, tokenizer)
        self.tokenizer = tokenizer.attach_hook(self.reduction_hook)
        self.tokenizer_probes = load_probes(version, tokenizer)
        self.entry_index = EntryIndex(version, self.words)
        resolve_word = self.algorithm.resolve_word if self.algorithm else find_entry
        finder = self.entry_index.create_finder(resolve_word, self.tokenizer)
        self.find_entry = memoize_by_word(finder, typed=tokenizer.has_morphology)  # A `Token` is not stemmed again.
        self._find_phrase_row = memoize_by_word(self.words.find_row)
        self.splitter = TextSplitter(self.entry_index, self.tokenizer)
        self._cache: dict[str, object] = {}

    def require_ability(self, ability: Ability) -> None:
        """Raise UnsupportedQueryError unless the version has `ability`."""
        if ability not in self.abilities:
            raise algorithm_registry.make_unsupported_query_error(self.version, ability)

    def get_algorithm(self, ability: Ability, algorithm_class: type[AlgorithmT]) -> AlgorithmT:
        """Return the version's algorithm, typed as `algorithm_class`, which is the class that implements `ability`.

        Raises:
            UnsupportedQueryError: The version lacks `ability`.
        """
        self.require_ability(ability)
        assert isinstance(self.algorithm, algorithm_class), f"{algorithm_class.__name__} does not implement {ability}"
        return self.algorithm

    @cached_property
    def vectors(self) -> DenseMatrix | SparseMatrix:
        """The word vectors. Raises UnsupportedQueryError if the version has none."""
        self.require_ability("vectors")
        if "dense" not in self.abilities:
            return self.version.load_sparse("vectors", len(self.words), self.version.manifest.content.dim)
        return self.version.load_matrix("vectors", len(self.words))

    @property
    def text_dim(self) -> int:
        """The dimension of text vectors. Raises UnsupportedQueryError if the version cannot embed texts."""
        self.require_ability("texts")
        return self.text_encoder.text_dim if self.text_encoder else self.vectors.dim

    @property
    def word_cost(self) -> int:
        """The time per query word, in units of one dense vector lookup."""
        lookup_cost = _SPARSE_WORD_COST + self.vectors.dim // _COLUMNS_PER_LOOKUP if self.is_sparse else 1
        return max(lookup_cost, self.algorithm.word_cost if self.algorithm else 1)

    @cached_property
    def searcher(self) -> Searcher:
        """The top-k search over the word vectors."""
        if isinstance(self.vectors, SparseMatrix):
            return InvertedSearcher(self.version, self.vectors)
        return Searcher(self.version, self.vectors)

    @cached_property
    def counts(self) -> NDArray[np.int64]:
        """Each word's corpus frequency."""
        return self.version.load_array("counts", np.int64, len(self.words))

    @cached_property
    def total_count(self) -> float:
        """The sum of `counts`, and at least 1."""
        return max(1.0, float(self.counts.sum(dtype=np.float64)))

    @cached_property
    def erased_directions(self) -> NDArray[np.float64]:
        """Shape (directions, dim). Empty unless the version or one of its ancestors was hard-debiased."""
        is_stored = f"{ERASED_ARRAY}.npy" in self.version.manifest.files
        return self.version.load_array(ERASED_ARRAY) if is_stored else np.empty((0, self.vectors.dim))

    @cached_property
    def pooling(self) -> Pooling | None:
        """The default pooling of word vectors. None means their mean, or else that `text_encoder` applies."""
        return Pooling.load(self.version)

    def get_or_compute(self, key: str, compute: Callable[[], Result]) -> Result:
        """Return the value cached under `key`, calling `compute` on a miss. It must depend only on the version."""
        if key not in self._cache:
            self._cache[key] = compute()
        return cast("Result", self._cache[key])

    def is_cached(self, key: str) -> bool:
        """Return whether `get_or_compute` has a value for `key`."""
        return key in self._cache

    def find_row(self, word: str) -> int | None:
        """Return the row of `word` or of its normalised spelling, or None if the vocabulary has neither.

        Raises:
            InputError: `word` is not a string, or is longer than `MAX_WORD_LENGTH`.
        """
        if not isinstance(word, str):
            raise InputError(f"Found a {type(word).__name__}, expected a word as a string.")
        if len(word) > MAX_WORD_LENGTH:
            raise InputError(f"Found a word of {len(word):,} characters; the limit is {MAX_WORD_LENGTH:,}.")
        return entry[0] if (entry := self.find_entry(word)) else None

    def split_text(self, text: str, tokenizer: Tokenizer | None = None) -> tuple[list[str], list[str]]:
        """Return the tokens of `text`, and the symbols in it that are in no token. Phrases are not yet joined.

        `tokenizer` replaces the version's own, for example to preserve case.
        """
        self.check_tokenizer_drift(text)
        if tokenizer is None:
            return self.splitter.split_text(text)
        splitter = self.get_or_compute(f"splitter {hash(tokenizer)}", lambda: TextSplitter(self.entry_index, tokenizer))
        return splitter.split_text(text)

    def check_tokenizer_drift(self, text: str) -> None:
        """Raise UnsupportedVersionError if the installed libraries split `text` differently from the recorded ones."""
        if self.tokenizer_probes:
            self.tokenizer_probes.check_text(text)

    def join_phrases(self, tokens: list[str]) -> list[str]:
        """Join each run of `tokens` that the vocabulary has as a phrase."""
        return join_phrases(self._find_phrase_row, self.tokenizer, tokens) if self.tokenizer.phrase_words else tokens

    def strip_clitic(self, token: str) -> str:
        """Return `token` without its clitic (John's, l'homme), if only that form is in the vocabulary.

        Many vocabularies come from tokenizers that split clitics off.
        """
        if self.algorithm and self.algorithm.encodes_words:  # Its own tokenizer handles clitics.
            return token
        if "'" not in token or len(token) > MAX_WORD_LENGTH or self.find_entry(token):
            return token
        stripped = _CLITIC.sub("", token)
        return stripped if self.find_entry(stripped) else token

    def compose_from_subwords(self, words: list[str]) -> NDArray[np.float32]:
        """Return the mean of each word's n-gram or piece vectors, or zeros if it has none. See `composes_words`."""
        if self.subwords is None:
            assert self.algorithm is not None
            return self._check_finite(self.algorithm.encode_words(words))
        if self.tokenizer.lowercase or self.tokenizer.has_options:  # The n-grams were trained on normalised words.
            words = list(map(self.tokenizer.normalise_word, words))
        encoding = self.subwords.config.encoding
        sums, counts = self.subwords.sum_ngram_vectors([word.encode(encoding, "replace") for word in words])
        return self._check_finite((sums / np.maximum(counts, 1)[:, None]).astype(np.float32))

    def get_vectors(self, rows: list[int] | NDArray[np.int64]) -> NDArray[np.float32]:
        """Return the vectors of `rows` as a dense array. Raise DamagedVersionError if any is not finite."""
        return self._check_finite(self.vectors[rows])

    def get_stored_vectors(self, rows: list[int] | NDArray[np.int64]) -> StoredVectors:
        """Like `get_vectors`, but sparse vectors stay sparse, which saves memory for many rows."""
        return self.vectors.select_rows(rows) if isinstance(self.vectors, SparseMatrix) else self.get_vectors(rows)

    def iter_blocks(self, rows: NDArray[np.int64]) -> Iterator[NDArray[np.float32]]:
        """Yield the vectors of `rows` in blocks of bounded size."""
        return (self.get_vectors(rows[block]) for block in make_block_slices(len(rows), self.vectors.dim))

    def get_unit_vectors(self, rows: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return the normalised vectors of any number of `rows`. Zero vectors stay zero."""
        units = np.empty((len(rows), self.vectors.dim), np.float32)
        for block in make_block_slices(*units.shape):
            units[block] = l2_normalize(self.get_vectors(rows[block]))
        return units

    def compute_cosines(self, rows: NDArray[np.int64], directions: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the cosines of any number of `rows` with the unit vectors `directions`, as (rows, directions)."""
        blocks = (l2_normalize(block) @ directions.T for block in self.iter_blocks(rows))
        return np.concatenate([np.empty((0, len(directions))), *blocks])

    def compute_second_moments(self, rows: NDArray[np.int64] | None = None) -> NDArray[np.float64]:
        """Return the sum of uuᵀ over the unit vectors u of `rows`, by default all words.

        This (dim, dim) matrix determines the total squared displacement of those vectors under any linear map.
        """
        blocks = map(l2_normalize, self.iter_blocks(np.arange(len(self.words)) if rows is None else rows))
        return sum((units.T @ units for units in blocks), np.zeros((self.vectors.dim,) * 2))

    def get_directions(self, rows: list[int]) -> NDArray[np.float64]:
        """Return the unit vectors of `rows` in float64. Raise InputError if any is a zero vector."""
        return self.normalize_vectors(self.vectors[rows], map(self.words.__getitem__, rows))

    def normalize_vectors(self, vectors: NDArray[np.float32], words: Iterable[str]) -> NDArray[np.float64]:
        """Return `vectors` scaled to unit length. `words` names each row, for the error message.

        Raises:
            InputError: A vector is all zeros.
            DamagedVersionError: A vector is not finite.
        """
        normalized = vectors.astype(np.float64)
        norms = np.sqrt(np.vecdot(normalized, normalized))
        norm_list = norms.tolist()  # For a few values, these checks are faster in Python than in NumPy.
        if not math.isfinite(sum(norm_list)):
            raise self.version.make_non_finite_error()
        if 0 in norm_list:
            raise make_zero_vector_error(list(words)[norm_list.index(0)])
        normalized /= norms[:, None]
        return normalized

    @cached_property
    def frequency_order(self) -> NDArray[np.int64] | None:
        """The rows by descending count. None if they are stored in that order, as all but some imports are."""
        return (-self.counts).argsort(kind="stable") if (self.counts[1:] > self.counts[:-1]).any() else None

    def make_frequency_filter(self, count: int | None) -> RowFilter | None:
        """Return a search filter for the `count` most frequent words, or None if that is the whole vocabulary."""
        if count is None or count >= len(self.words):
            return None
        return count if self.frequency_order is None else np.sort(self.frequency_order[:count])

    def get_frequent_rows(self, count: int) -> NDArray[np.int64]:
        """Return the rows of the `count` most frequent words, most frequent first."""
        return np.arange(min(count, len(self.words))) if self.frequency_order is None else self.frequency_order[:count]

    def get_frequent_nonzero_rows(self, count: int) -> NDArray[np.int64]:
        """Return `get_frequent_rows(count)` without the rows of zero vectors."""
        rows = self.get_frequent_rows(count)
        if isinstance(self.vectors, SparseMatrix):
            return rows[self.vectors.get_row_sizes(rows) > 0]
        return rows[np.concatenate([block.any(axis=1) for block in self.iter_blocks(rows)])]

    def compute_sif_weights(self, counts: NDArray[np.int64]) -> NDArray[np.float64]:
        """Return the smooth inverse frequency weights a / (a + p(word)) of Arora, Liang & Ma (2017)."""
        return _SIF_SMOOTHING / (_SIF_SMOOTHING + counts / self.total_count)

    def compute_token_weights(
        self, weighting: Weighting, counts: NDArray[np.int64], norms: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return the weights that `weighting` gives to word vectors with these corpus `counts` and `norms`."""
        if weighting is None and self.pooling:
            return self.pooling.compute_weights(counts, self.total_count, norms)
        return self.compute_sif_weights(counts) if weighting == "sif" else np.ones(len(counts))

    @cached_property
    def common_direction(self) -> NDArray[np.float64]:
        """The direction of the expected SIF-weighted text vector, which SIF removes from every text.

        The paper estimates it from each batch of texts, which would make a text's vector depend on its batch.
        """
        rows, erased = self.get_frequent_rows(_SIF_WORD_COUNT), self.erased_directions
        vectors = self.vectors.csr[rows] if isinstance(self.vectors, SparseMatrix) else self.get_vectors(rows)
        common = (self.counts[rows] * self.compute_sif_weights(self.counts[rows])) @ vectors
        if len(erased):  # It is biased towards the more frequent group, so removing it would bias every neutral text.
            common -= np.linalg.pinv(erased) @ (erased @ common)
        return l2_normalize(common)

    def suggest_words(self, word: str) -> list[str]:
        """Return up to five vocabulary entries to suggest for the unknown `word`.

        Keys that add a prefix or tag to the word come first, and then the entries within a small edit distance. If
        there are none, the suggestions are the known parts of a phrase.
        """
        from rapidfuzz import distance, process

        spelling = list_fallback_spellings((self.tokenizer.tagged and word.rpartition("|")[0]) or word)[-1]
        max_edits = min(len(spelling) - 1, 1 if len(spelling) <= 4 else 2)
        if max_edits < 0 or self.tokenizer.is_stop_word(word):
            return []
        candidates, scorer = self._suggestion_candidates, distance.OSA.distance
        matches = process.extract(spelling, candidates, scorer=scorer, score_cutoff=max_edits, limit=_MAX_SUGGESTIONS)
        part_rows = map(self.words.find_row, Tokenizer().tokenize(spelling.replace("_", " "))[:_MAX_SUGGESTIONS])
        decorations = self.get_or_compute("decorations", lambda: find_decorations(self.words))
        rows = [*find_decorated_rows(self.words, decorations, word), *(row for _, _, row in matches)]
        rows = rows or [row for row in part_rows if row is not None]
        if isinstance(self.reduction_hook, EnglishStemInference):
            rows = [*self.reduction_hook.find_alternative_rows(spelling), *rows]
        return [self.words[row] for row in dict.fromkeys(rows)][:_MAX_SUGGESTIONS]

    @cached_property
    def _suggestion_candidates(self) -> list[str]:
        words = self.words.get_first_words(_SUGGESTION_CANDIDATE_COUNT)
        return [(strip_tag(word) if self.tokenizer.tagged else word).lower() for word in words]

    def _check_finite(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        if not np.isfinite(vectors).all():
            raise self.version.make_non_finite_error()
        return vectors
