"""Warm start: the options that a run inherits from a parent version, and the initial values of its tables."""

import re
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from firth.core.drift_reporting import check_drift
from firth.core.embeddings import Embeddings
from firth.core.lineage import find_origin_algo, reject_collection
from firth.errors import InputError
from firth.text.terms import TextSplitter
from firth.text.tokenizer import Tokenizer
from firth_store.matrix import make_block_slices
from firth_trainer.config.options import OptionValues, format_option_value, get_tokenizer_options, is_same_option
from firth_trainer.config.registry import ALGORITHMS
from firth_trainer.config.word_vector_options import SUBWORD_OPTIONS, WordTableOptions
from firth_trainer.core.base_trainer import Trainer

_WARM_START_ALGOS = [algo for algo, spec in ALGORITHMS.items() if spec.supports_warm_start]
_LOSS_OPTIONS, _PHRASE_OPTIONS = {"loss", "window", "x_max"}, {"phrases", "phrase_threshold", "phrase_passes"}
_MAX_CAPITALISED_FRACTION = 0.01  # of a lower-cased vocabulary, which may still have entries such as <UNK>
_MIN_ADAGRAD_RATE = 1e-15  # A rate of 0 would need an infinite accumulator.
_ASCII_SEPARATOR = re.compile(r"[!-/:-@[-`{-~](?<!['_+#])")  # The tokenizer keeps the excluded four in some words.
_WORD = re.compile(r"\w+")
_WORDS_AND_PUNCTUATION = re.compile(r"""[\w"'()\[\]“”‘’«».,;:!?/–—-]*""")
_REMEDY = "Remove it, along with any `like` or `config` that sets it."


class ParentModel:
    """The version that a run continues.

    Attributes:
        embeddings: The parent's vocabulary and vectors.
        version: The parent's stored version.
        rows: The row of each of its words.
        centre: The mean that was subtracted from its vectors, or None.
        child_options: `user_options`, with the options that the child inherits.

    Raises:
        InputError: The version cannot be continued, or `user_options` changes an option that the parent fixes.
    """

    def __init__(self, embeddings: Embeddings, user_options: OptionValues) -> None:
        self.embeddings, self.version, ref = embeddings, embeddings.version, embeddings.ref
        self._origin_algo, provenance = find_origin_algo(self.version), self.version.manifest.provenance
        algo = self._select_algo(user_options)
        parent_options = provenance.options if provenance.algo in _WARM_START_ALGOS else {}
        # Raw tables are valid only for the loss that trained them. Otherwise only the served vectors are used.
        parent_loss = parent_options.get("loss", "ns")
        self._has_raw_tables = bool(parent_options) and user_options.get("loss", parent_loss) == parent_loss
        default_table = "mean" if algo == "glove" else "input"
        self._served_table = parent_options["vectors"] if self._has_raw_tables else default_table
        self.centre = self.version.load_array("centre") if self._has_raw_tables and parent_options["centre"] else None

        words = embeddings.words.get_first_words(len(embeddings.words))
        self.rows, self._tokenizer = {word: row for row, word in enumerate(words)}, embeddings.tokenizer
        # An import keeps case by default, but new text must be lower-cased to match a lower-case vocabulary.
        is_cased = [word != word.lower() for word in words[:10_000]]
        if self._origin_algo not in _WARM_START_ALGOS and sum(is_cased) <= _MAX_CAPITALISED_FRACTION * len(is_cased):
            self._tokenizer = self._tokenizer.model_copy(update={"lowercase": True})

        fixed = get_tokenizer_options(self._tokenizer)
        fixed |= {"dim": embeddings.vectors.dim, "vectors": self._served_table, "centre": self.centre is not None}
        if subwords := embeddings.subwords:
            fixed |= subwords.config.model_dump(exclude={"encoding"})
        for name, value in fixed.items():
            if name in user_options and not is_same_option(user_options[name], value):
                raise InputError(
                    f"`{name}` is {format_option_value(user_options[name])}, but {ref} has "
                    f"{format_option_value(value)}, and a continued model keeps its parent's value. {_REMEDY}"
                )
        requests_subwords = algo == "fasttext" or not SUBWORD_OPTIONS.isdisjoint(user_options)
        if (subwords is None and requests_subwords) or (subwords and algo not in {"fasttext", "cbow"}):
            state = "has subwords" if subwords else "has no subwords"
            raise InputError(f"{ref} {state}, which a continued model keeps. Remove `algo`, `min_n` and `max_n`.")
        names = {"contexts"} | (_LOSS_OPTIONS if self._has_raw_tables else set())
        names |= _PHRASE_OPTIONS if user_options.get("phrases", True) else set()
        inherited = {name: parent_options[name] for name in names & parent_options.keys()}
        self.child_options = {**inherited, **user_options, **fixed, "algo": algo, "parent": ref}

    def _select_algo(self, user_options: OptionValues) -> str:
        """Check that the parent can be continued, and return the child's algorithm."""
        parent, origin = self.embeddings, self._origin_algo
        reject_collection(self.version, "continued training")
        trained_algo = origin if origin in ALGORITHMS else None
        algo: str = user_options.get("algo", trained_algo or ("fasttext" if parent.subwords else "sgns"))
        if "algo" in user_options and algo in ALGORITHMS.keys() - _WARM_START_ALGOS:
            raise InputError(f'`algo="{algo}"` cannot continue a model. Remove `parent`, and train on all the text.')
        if trained_algo and trained_algo not in _WARM_START_ALGOS:
            raise InputError(
                f'{parent.ref} was trained with `algo="{origin}"`, and `parent` supports only '
                f"{', '.join(_WARM_START_ALGOS)} and imported models. It supports: {', '.join(parent.abilities)}. "
                f'Train on the old and the new text together, with `algo="{origin}"` or `like` instead of `parent`.'
            )
        parent.require_ability("dense")
        if parent.algorithm and parent.algorithm.encodes_words:
            raise InputError(
                f"{parent.ref} is a static text model, and training would discard its tokenizer and word pieces. "
                "Remove `parent`. To start from its whole words alone, export them as word2vec and import that file."
            )
        check_drift(self.version)  # Otherwise the child would mix the tokens of two releases.
        if parent.tokenizer.tagged:
            raise InputError(
                f"{parent.ref} has tagged senses, and cannot be continued. Train a new model on all the text."
            )
        if trained_algo not in (None, algo):
            raise InputError(
                f"`algo` is {algo}, but {parent.ref} was trained with {trained_algo}, and a continued model keeps its "
                f"parent's algorithm. {_REMEDY}"
            )
        return algo

    def adapt_tokenizer(self, tokenizer: Tokenizer) -> Tokenizer:
        """Return the child's `tokenizer` with the parent's rules revision, phrases and stored word forms."""
        phrase_words = max(tokenizer.phrase_words, self._tokenizer.phrase_words)
        tokenizer = tokenizer.model_copy(update={"phrase_words": phrase_words, "rules": self._tokenizer.rules})
        return tokenizer.attach_hook(self.embeddings.reduction_hook)

    def create_line_tokenizer(self, tokenizer: Tokenizer) -> Callable[[str], str]:
        """Return `tokenizer.separate_tokens`, or a variant that keeps entries such as il-6 whole, as queries do."""
        if tokenizer.name != "words" or tokenizer.rules == 1 or not any(map(_ASCII_SEPARATOR.search, self.rows)):
            return tokenizer.separate_tokens
        splitter = TextSplitter(self.embeddings.entry_index, tokenizer)
        # The splitter is many times slower than the tokenizer, so it gets only the lines that may contain a term.
        first_words = {tuple(_WORD.findall(entry.lower())[:2]) for entry in self.rows if not entry.isalnum()}

        def may_contain_term(line: str) -> bool:
            words = _WORD.findall(line.lower())
            if not words or not _WORDS_AND_PUNCTUATION.fullmatch(line):
                return True
            return not first_words.isdisjoint([*zip(words), *pairwise(words)])

        def get_spelling(token: str) -> str:
            entry = None if token.isalnum() else self.embeddings.find_entry(token)
            return entry[1] if entry else token

        def tokenize_lines(text: str) -> str:
            lines = tokenizer.separate_tokens(text).split("\n")
            for index, line in enumerate(text.split("\n")):
                if not line.isalnum() and may_contain_term(line):
                    lines[index] = " ".join(map(get_spelling, splitter.split_text(line)[0]))
            return "\n".join(lines)

        return tokenize_lines

    def get_rows(self, words: list[str]) -> NDArray[np.int64]:
        """Return each word's row in the parent, or -1 for a new word."""
        return np.array([self.rows.get(word, -1) for word in words], np.int64)

    def read_table(self, name: str, rows: NDArray[np.int64]) -> NDArray[np.float32] | None:
        """Return `rows` of the uncentred table `name`, or None if the parent lacks it. `input` includes subwords."""
        if self._has_raw_tables and f"{name}.npy" in self.version.manifest.files:
            return self.version.load_array(name)[rows]
        if name == self._served_table or (self._served_table == "mean" and name in {"input", "output"}):
            return self._add_centre(self.embeddings.get_vectors(rows))
        return None

    def _add_centre(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        return vectors if self.centre is None else vectors + self.centre

    def initialise_tables(self, trainer: Trainer, words: list[str], options: WordTableOptions) -> None:
        """Overwrite the random rows of `words` with the parent's, and scale their learning rate by `parent_rate`."""
        tables, parent_rows, subwords = trainer.get_tables(), self.get_rows(words), None
        if trainer.ngrams and (parent_subwords := self.embeddings.subwords):
            buckets, subwords = trainer.ngrams.buckets, trainer.ngrams.wrap_table(tables["subwords"])
            bucket_rows = parent_subwords.rows
            rows = np.arange(len(buckets)) if bucket_rows is None else np.flatnonzero(bucket_rows[buckets] >= 0)
            for block in make_block_slices(len(rows), options.dim):
                tables["subwords"][rows[block]] = self._add_centre(parent_subwords[buckets[rows[block]]])
            tables["subwords.mobility"][rows] = options.parent_rate

        rows = np.flatnonzero(parent_rows >= 0)
        for name in tables.keys() & {"input", "output", "biases"}:
            for block in make_block_slices(len(rows), options.dim):
                if (values := self.read_table(name, parent_rows[rows[block]])) is None:
                    break
                if name == "input" and trainer.ngrams and subwords:
                    encoded = trainer.ngrams.encode_words([words[row] for row in rows[block]])
                    values = subwords.recover_input_rows(encoded, values).astype(np.float32)
                tables[name][rows[block]] = values
        if "adagrad" in tables:  # AdaGrad divides a row's step by the square root of this accumulator.
            tables["adagrad"][rows, :, 0] = max(options.parent_rate, _MIN_ADAGRAD_RATE) ** -2
        else:
            tables["input.mobility"][rows] = options.parent_rate
        trainer.commit_tables()
