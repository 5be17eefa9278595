"""Conversion of a query's text to a language model's input: sentences of ids, or the two sides of a blank."""

import re

from firth.algorithms.language_model import BlankContext, EncodedSentence, WordPredictor
from firth.core.embeddings import Embeddings
from firth.errors import InputError
from firth.text.sentence_splitter import insert_sentence_breaks

_LINE_END = re.compile(r"\r\n?|\n")
# A blank that is a whole word is tried first, so that the text may also contain a word such as __init__.
_STANDALONE_BLANK = re.compile(r"(?<!\w)[_＿]{2,}(?!\w)|\[mask\]|<mask>", re.IGNORECASE)
_ATTACHED_BLANK = re.compile(r"[_＿]{2,}")
_PLACEHOLDER = "\u01c2"  # a caseless letter: the sentence splitter sees a word, but no evidence of a sentence start
_INITIALISM_AT_END = re.compile(r"\b\w\.\w\. +\Z")  # "the U.S. "
_CLITIC = re.compile(r"['’]\w+")
_END_OF_SENTENCE = re.compile(r"""[!?。！？।]|(?<!\.)\.(?!\.)""")
_CLOSING_CHARACTERS = " \t\"'”’»)]」"


def encode_sentences(embeddings: Embeddings, model: WordPredictor, text: str) -> list[EncodedSentence]:
    """Split `text` as the training text was split, and return the sentences that have at least one token."""
    embeddings.check_tokenizer_drift(text)
    sentences = (_encode_sentence(embeddings, model, line) for line in _split_sentences(model, text))
    return [sentence for sentence in sentences if sentence.ids]


def parse_blank(embeddings: Embeddings, model: WordPredictor, text: str) -> BlankContext:
    """Return the tokens on both sides of the blank in `text`, within the blank's sentence.

    Raises:
        InputError: If `text` does not have exactly one blank, or if a clitic is attached to the blank.
    """
    if len(parts := _STANDALONE_BLANK.split(text)) == 1:
        parts = _ATTACHED_BLANK.split(text)
    if len(parts) != 2:
        raise InputError(
            f"Found {len(parts) - 1 or 'no'} blanks in {text[:60]!r}, expected one. "
            "Mark the missing word with ___ or [MASK], as in: I'll be late for ___"
        )
    embeddings.check_tokenizer_drift(text)
    if (clitic := _CLITIC.match(parts[1])) and embeddings.tokenizer.name == "words":
        raise InputError(
            f"Found {clitic[0][:20]!r} attached to the blank in {text[:60]!r}, but the blank represents a whole "
            f"token. Remove {clitic[0][:20]!r}, and list words such as nation's as candidates."
        )
    # The splitter continues a sentence after "U.S." only if a lowercase letter follows.
    left = _split_sentences(model, parts[0] + ("x" if _INITIALISM_AT_END.search(parts[0]) else _PLACEHOLDER))[-1]
    right, *later = _split_sentences(model, _PLACEHOLDER + parts[1])
    stripped = right.rstrip(_CLOSING_CHARACTERS)
    ends_sentence = any(map(str.strip, later)) or bool(_END_OF_SENTENCE.match(stripped, len(stripped) - 1))
    before, after = (_encode_sentence(embeddings, model, side) for side in (left[:-1], right[1:]))
    return BlankContext(before, after, ends_sentence)


def list_dropped_symbols(embeddings: Embeddings, text: str) -> list[str]:
    """Return the symbols in `text`, such as € and %, that are in no token. A blank's marker is not one of them."""
    return embeddings.split_text(_STANDALONE_BLANK.sub(" ", text))[1]


def _split_sentences(model: WordPredictor, text: str) -> list[str]:
    """Split `text` by the model's training option `contexts`. A form feed ends a document."""
    if (contexts := model.settings.get("contexts")) == "document":
        return text.split("\f")
    return _LINE_END.split(insert_sentence_breaks(text) if contexts == "sentence" else text)


def _encode_sentence(embeddings: Embeddings, model: WordPredictor, text: str) -> EncodedSentence:
    tokenizer = embeddings.tokenizer
    # A vocabulary built from token lists may have entries with spaces, which only `split_text` finds.
    words = embeddings.split_text(text)[0] if tokenizer.name == "whitespace" else tokenizer.tokenize(text)
    tokens = embeddings.join_phrases(words)
    return EncodedSentence(tokens, list(map(model.get_token_id, tokens)))
