"""The encoded corpus, and the pipeline that builds it from files."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from firth.text.tokenizer import Tokenizer
from firth.utils.concurrency import thread_map
from firth.utils.progress import create_progress_bar
from firth_store.errors import InputError
from firth_store.manifest import SourceFile
from firth_trainer.config.document_options import DocumentOptions
from firth_trainer.config.options import TextOptions
from firth_trainer.corpus.blocks import Block, merge_small_blocks
from firth_trainer.corpus.documents import DocumentRegistry
from firth_trainer.corpus.encoder import SPLIT_LISTS_REMEDY, CorpusEncoder
from firth_trainer.corpus.phrases import join_phrases
from firth_trainer.corpus.sense_counts import build_sense_filter, sum_sense_counts
from firth_trainer.corpus.sharding import CorpusShard, build_global_vocabulary
from firth_trainer.corpus.sources import SourceReader
from firth_trainer.corpus.tagging import tag_blocks
from firth_trainer.corpus.word_counter import RARE, TokenIds, WordCounter, remap_ids
from firth_trainer.memmap import MappedInt32File
from firth_trainer.numba_utils.constants import LINE_BREAK
from firth_trainer.numba_utils.jit import kernel
from firth_trainer.process_group import SINGLE_PROCESS, ProcessGroup

IDS_FILE = "ids"
_MIN_SHARD_LENGTH = 1_000
_MIN_PHRASE_COUNT = 5
_MIN_WORDS_PER_LINE = 1.05  # The mean is slightly above 1 in a word list, because hyphenated words are split.


@dataclass(frozen=True)
class Corpus:
    """A vocabulary and the corpus as token ids. All attributes except `ids` describe the whole corpus on every rank.

    Attributes:
        words: The vocabulary, most frequent first. A word's id is its index.
        counts: The number of occurrences of each word.
        ids: The token ids of this rank's shard. Each line ends with LINE_BREAK.
        memmap: The file that backs `ids`.
        token_count: The number of tokens, including those that are not in the vocabulary.
        sources: The files that were read.
        phrase_scores: The NPMI score of each learned phrase.
        process_group: The ranks that share the corpus.
        rare_words: The out-of-vocabulary words, with ids from `len(words)` upwards. If None, `ids` omits them.
        documents: For document models, one document for each line of `ids`. Empty lines are then kept.
        is_tokenized: Whether all tokens came from token lists.
        word_totals: For a tagged corpus, the count of each entry's word, summed over all of its tags.
    """

    words: list[str]
    counts: NDArray[np.int64]
    ids: TokenIds
    memmap: MappedInt32File
    token_count: int
    sources: list[SourceFile]
    phrase_scores: dict[str, float] = field(default_factory=dict)
    process_group: ProcessGroup = SINGLE_PROCESS
    rare_words: list[str] | None = None
    documents: DocumentRegistry | None = None
    is_tokenized: bool = False
    word_totals: NDArray[np.int64] | None = None

    def reorder_words(self, words: list[str]) -> "Corpus":
        """Return the corpus with `words`, a permutation of its vocabulary, as the id order. Rewrites `ids` in place."""
        indices = {word: index for index, word in enumerate(words)}
        if words == self.words:
            return self
        remap_ids(self.ids, new_ids := np.array([indices[word] for word in self.words]))
        order = new_ids.argsort()
        word_totals = None if self.word_totals is None else self.word_totals[order]
        return replace(self, words=words, counts=self.counts[order], word_totals=word_totals)


def read_corpus(
    files: list[Path],
    options: TextOptions,
    scratch_directory: Path,
    tokenizer: Tokenizer | None = None,
    parent_words: Collection[str] = (),
    process_group: ProcessGroup = SINGLE_PROCESS,
    resolve_options: Callable[[int], TextOptions] | None = None,
    tokenize_lines: Callable[[str], str] | None = None,
) -> Corpus:
    """Read and tokenise files, join phrases, and build the vocabulary.

    Args:
        files: The result of `find_files`.
        options: How to read and tokenise the text, and whether to keep documents and rare words.
        scratch_directory: A directory for this corpus only. The token ids are written there.
        tokenizer: Defaults to the tokenizer that `options` describes.
        parent_words: The vocabulary of a parent version. These words are kept regardless of `min_count`.
        process_group: The ranks that each read one shard. All of them must call this function.
        resolve_options: Returns the final options for a token count, on which the default `min_count` can depend.
        tokenize_lines: Replaces `tokenizer.separate_tokens`.

    Raises:
        InputError: A file is unreadable or malformed, or the corpus is empty.
    """
    tokenizer, group = tokenizer or options.make_tokenizer(), process_group
    shard = CorpusShard(files, group)
    files = shard.files
    normalise_token = _create_token_normaliser(options, tokenizer, parent_words)
    encoder = CorpusEncoder(tokenizer, options.memory // 4, normalise_token, tokenize_lines)
    counter = WordCounter(encoder, options.memory, scratch_directory)
    size = sum(file.stat().st_size for file in files if file.is_file())
    documents = None
    if isinstance(options, DocumentOptions) and options.has_documents:
        documents = DocumentRegistry(files, options.contexts, options.id_field, options.excerpt)
    with (scratch_directory / IDS_FILE).open("w+b") as file, create_progress_bar("reading", size, "B") as bar:
        reader = SourceReader(files, options, scratch_directory, bar.update, documents)
        blocks: Iterator[Block]
        if options.tagging:
            blocks = tag_blocks(map(shard.slice_block, reader.read_text_blocks()), *options.tagging)
        else:
            blocks = map(shard.slice_block, merge_small_blocks(reader.read_blocks(options.split_lists)))
        for block_ids in thread_map(counter.encode, blocks, thread_count=1):  # Encode while the next block is read.
            file.write(block_ids.data)
        if not file.tell():  # An empty file cannot be mapped.
            file.write(np.int32(LINE_BREAK).tobytes())
        memmap = MappedInt32File(file, options.memory)

    sources = shard.gather_sources(reader.sources)
    local_counts = [counter.token_count, counter.list_token_count, encoder.sentence_like_count]
    token_count, list_token_count, sentence_like_count = group.all_reduce(local_counts).tolist()
    if tokenizer.name == "words" and list_token_count and 2 * sentence_like_count >= list_token_count:
        raise InputError(
            f"{sentence_like_count:,} of the {list_token_count:,} list elements in the corpus are distinct and "
            f'resemble sentences. {SPLIT_LISTS_REMEDY} If they are tokens, use `tokenizer="whitespace"`.'
        )
    options = resolve_options(token_count) if resolve_options else options
    keeps_rare = options.keeps_rare_words

    passes = tokenizer.phrase_words.bit_length() - 1 if tokenizer.phrase_words else 0
    known_phrases = [word for word in parent_words if "_" in word] if passes else []
    phrase_parts = {part for phrase in known_phrases for part in phrase.split("_")}
    is_required = (lambda word: word in parent_words or word in phrase_parts) if parent_words else None
    if tokenizer.tagged:  # A sense below min_count still counts towards its word's total.
        is_required = build_sense_filter(counter.get_frequent_words(options.min_count, None))
    min_count = 1 if keeps_rare else options.min_count
    words, counts = build_global_vocabulary(counter, memmap.array, min_count, is_required, group)
    # Document models keep words that occur once, and any adjacent pair of those would have the maximum NPMI.
    min_phrase_count = max(options.min_count, _MIN_PHRASE_COUNT) if documents else options.min_count
    phrase_options = options.model_copy(update={"min_count": min_phrase_count})
    stream, words, counts, scores = join_phrases(
        memmap.array, words, counts, token_count, phrase_options, passes, known_phrases, group
    )

    counts = group.all_reduce(counts)
    kept = _select_vocabulary(words, counts, options, parent_words)
    ids = np.full(len(counts), RARE)
    ids[kept] = np.arange(len(kept))
    rare = np.flatnonzero((ids == RARE) & (counts > 0)) if keeps_rare else kept[:0]
    ids[rare] = len(kept) + np.arange(len(rare))
    remap_ids(stream, ids)
    stream = stream[: _compact_stream(stream, documents is not None)]
    memmap.release_pages()
    if not token_count:
        raise InputError("The corpus is empty: it has no words. Pass files that contain text, or check `text_field`.")
    corpus = Corpus([words[index] for index in kept], counts[kept], stream, memmap, token_count, sources, scores, group)
    if tokenizer.tagged:
        corpus = replace(corpus, word_totals=sum_sense_counts(words, counts)[kept])
    rare_words = [words[index] for index in rare] if keeps_rare else None
    return replace(corpus, rare_words=rare_words, documents=documents, is_tokenized=list_token_count == token_count)


def _select_vocabulary(
    words: list[str], counts: NDArray[np.int64], options: TextOptions, parent_words: Collection[str]
) -> NDArray[np.intp]:
    """Return the ids to keep, most frequent first: the parent's words, and others by `min_count` and `max_vocab`."""
    is_inherited = np.fromiter(map(parent_words.__contains__, words), bool) & (counts > 0)
    ranked = np.argsort(-counts, kind="stable")
    new_ids = ranked[((counts >= options.min_count) & ~is_inherited)[ranked]]
    new_limit = len(new_ids) if options.max_vocab is None else max(0, options.max_vocab - len(parent_words))
    return ranked.compress(is_inherited[ranked] | np.isin(ranked, new_ids[:new_limit]))


def derive_list_tokenizer(tokenizer: Tokenizer, options: TextOptions) -> Tokenizer:
    """Return the tokenizer for a corpus of token lists. It neither splits a token nor, by default, lower-cases it.

    Stemmers and lemmatisers expect lower case, so they keep the case option of `tokenizer`.
    """
    lowercase = tokenizer.lowercase if tokenizer.has_morphology else options.case in ("lower", "fold")
    return tokenizer.model_copy(update={"name": "whitespace", "lowercase": lowercase})


def _create_token_normaliser(
    options: TextOptions, tokenizer: Tokenizer, parent_words: Collection[str]
) -> Callable[[str], str]:
    """Return the mapping from list elements to words. It is the identity unless a text option or a parent applies."""
    if not parent_words:
        tokenizer = derive_list_tokenizer(tokenizer, options)
    if tokenizer.has_morphology:
        return tokenizer.normalise_word
    if tokenizer.lowercase or tokenizer.normalise or tokenizer.stop_words or tokenizer.strip_accents:
        return lambda token: token if token in parent_words else tokenizer.normalise_word(token)
    return str


def check_trainable(corpus: Corpus, min_count: int) -> None:
    """Raise `InputError` unless the corpus has at least two vocabulary words and, if applicable, two documents."""
    if len(corpus.words) < 2:
        raise InputError(
            f"The corpus has {corpus.token_count:,} tokens, but {'only one' if corpus.words else 'no'} word occurs "
            f"{min_count} times or more, and training needs at least 2. Add text, or lower `min_count`."
        )
    if corpus.documents and len(corpus.documents.ids) < 2:
        raise InputError(
            "The corpus is one document, expected at least 2. Put each document in its own line, record or file, "
            'or split it with `contexts="line"` or `contexts="sentence"`.'
        )


def check_contexts(corpus: Corpus) -> None:
    """Raise `InputError` if a rank's shard is too short, or if the lines are too short to give context windows."""
    word_count, group = int(corpus.counts.sum()), corpus.process_group
    length, short_shard_count = group.all_reduce([len(corpus.ids), len(corpus.ids) < _MIN_SHARD_LENGTH]).tolist()
    if short_shard_count and group.size > 1:
        raise InputError(f"The corpus has {corpus.token_count:,} tokens, too few for {group.size} ranks. Use one rank.")
    if word_count < _MIN_WORDS_PER_LINE * (length - word_count):
        raise InputError(
            "Almost no line of the corpus has two vocabulary words, and context windows stop at line breaks. "
            'Put a sentence or a paragraph on each line, or use `contexts="document"`.'
        )


@kernel
def _compact_stream(stream: TokenIds, keep_empty: bool) -> int:
    """Remove RARE ids and, unless `keep_empty`, empty lines from `stream` in place. Return the new length."""
    length = 0
    for word in stream:
        if word >= 0 or (word == LINE_BREAK and (keep_empty or (length > 0 and stream[length - 1] != LINE_BREAK))):
            stream[length] = word
            length += 1
    return length
