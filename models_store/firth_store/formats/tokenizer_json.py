"""The vocabulary of a Hugging Face tokenizer.json, and the detection of word pieces in any vocabulary."""

import re
from collections.abc import Sequence
from typing import Any

from firth_store.formats.common import FormatError, format_excerpt

SUBWORD_MODELS = ("WordPiece", "BPE", "Unigram")
PIECES_REMEDY = (
    "Without its tokenizer, most words would get no vector or a wrong one. Import the directory of the model2vec or "
    "sentence-transformers static model instead, with its model.safetensors, tokenizer.json and config.json."
)

# The markers of WordPiece, SentencePiece, byte-level BPE and subword-nmt, each with the fraction of entries from which
# a vocabulary is pieces. Real words have them too: GoogleNews has "##th" for 20th, and Maltese names start with Ġ.
_PIECE_PATTERNS = {rb"^##[^\W\d]": 0.03, "^▁[^\n]".encode(): 0.03, "^Ġ[^\n]".encode(): 0.2, rb"\w(?:</w>|@@)$": 0.03}
_MIN_PIECE_COUNT = 2
_SAMPLE_SIZE = 100_000


def list_tokens(tokenizer: dict[str, Any]) -> dict[str, int]:
    """Return the id of each token of a parsed tokenizer.json, including its added tokens."""
    vocabulary = tokenizer["model"]["vocab"]
    if isinstance(vocabulary, list):  # A unigram model lists [token, score].
        vocabulary = {token: token_id for token_id, (token, _) in enumerate(vocabulary)}
    return {**vocabulary, **{token["content"]: token["id"] for token in tokenizer.get("added_tokens") or ()}}


def check_whole_words(words: Sequence[bytes]) -> None:
    """Raise `FormatError` if `words`, in UTF-8, are the vocabulary of a subword tokenizer."""
    sample = words[:: 1 + len(words) // _SAMPLE_SIZE]
    joined = b"\n".join(sample)
    for pattern, min_fraction in _PIECE_PATTERNS.items():
        if len(re.findall(pattern, joined, re.MULTILINE)) >= max(_MIN_PIECE_COUNT, min_fraction * len(sample)):
            example = format_excerpt(next(word for word in sample if re.search(pattern, word, re.MULTILINE)))
            raise FormatError(f"found word pieces, such as {example}, expected whole words. {PIECES_REMEDY}")
