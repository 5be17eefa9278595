"""Converts a word model to a static text model, with a word-level tokenizer and the pooling folded into its table."""

import json

import numpy as np
import regex

from firth.core.embeddings import Embeddings
from firth.core.limits import MAX_WORD_LENGTH
from firth.errors import InputError
from firth.search.scoring import compute_norms
from firth_store.matrix import make_block_slices
from firth_store.pieces import PieceSettings, PieceTable

# The "words" tokenizer's rule for letters and digits, in syntax that both `regex` and Oniguruma accept.
_WORD_PATTERN = r"[\p{L}\p{M}\p{N}]+(?:['_·][\p{L}\p{M}\p{N}]+)*"
_TOKEN_PATTERNS = {"words": regex.compile(_WORD_PATTERN), "whitespace": regex.compile(r"\S+")}
# WordPiece with one continuation piece is a word-level tokenizer that, like Firth's, reads "cat's" as "cat" if only
# that is an entry. No entry has a space, so neither of these can be one. Both have zero vectors.
_CONTINUATION_PREFIX = " "
_RESERVED_TOKENS = ["[ UNK ]", f"{_CONTINUATION_PREFIX}'s"]


def convert_word_model(embeddings: Embeddings) -> tuple[PieceTable, int, list[str]]:
    """Return a table that gives the version's unit text vectors for plain text, its word count, and its differences.

    Raises:
        InputError: The version's text vectors depend on more than a table of words.
    """
    _check_convertible(embeddings)
    tokenizer, all_words = embeddings.tokenizer, embeddings.words.get_first_words(len(embeddings.words))
    rows = np.flatnonzero([bool(_TOKEN_PATTERNS[tokenizer.name].fullmatch(word)) for word in all_words])
    tokens = [*_RESERVED_TOKENS, *map(all_words.__getitem__, rows.tolist())]
    ids = {token: token_id for token_id, token in enumerate(tokens)}
    # A lookup falls back to lower case. That is a normaliser if no entry has a capital, and else needs aliases.
    lowercase = tokenizer.lowercase or all(word == word.lower() for word in tokens[len(_RESERVED_TOKENS) :])
    aliases = {} if lowercase else {word.capitalize(): index for word, index in ids.items() if word.islower()}
    aliases = {word: index for word, index in aliases.items() if word not in ids}
    ids |= {word: token_id for token_id, word in enumerate(aliases, len(tokens))}

    if embeddings.pooling and embeddings.pooling.stem_rows is not None:
        rows = embeddings.pooling.stem_rows[rows].astype(np.int64)
    vectors = np.zeros((len(tokens), embeddings.vectors.dim), np.float32)
    for block in make_block_slices(len(rows), embeddings.vectors.dim):
        word_vectors = embeddings.get_vectors(rows[block]).astype(np.float64)
        if pooling := embeddings.pooling:
            norms = compute_norms(word_vectors)
            weights = pooling.compute_weights(
                embeddings.counts[rows[block]], embeddings.total_count, norms + (norms == 0)
            )
            word_vectors = pooling.whiten(word_vectors * weights[:, None])
        vectors[len(_RESERVED_TOKENS) :][block] = word_vectors
    table = PieceTable(
        _format_tokenizer(ids, lowercase=lowercase, is_whitespace=tokenizer.name == "whitespace"),
        vectors,
        PieceSettings(max_length=None, normalize=True),
        mapping=np.array([*range(len(tokens)), *aliases.values()], np.int64) if aliases else None,
    )
    differences = [] if lowercase else ["does not match a word in capitals to a lower-case entry"]
    if tokenizer.name == "words":
        differences.append("splits at all punctuation (u.s., well-known, c++), and drops emoji")
        differences.append("neither segments Chinese, Japanese or Thai nor removes elisions (l'homme)")
    notes = [f"The exported tokenizer {'; '.join(differences)}. Such texts get other vectors."] if differences else []
    if omitted_count := len(all_words) - len(rows):
        notes.append(f"Omitted {omitted_count:,} entries that the exported tokenizer never produces.")
    return table, len(rows), notes


def _check_convertible(embeddings: Embeddings) -> None:
    obstacles = {
        "has no dense word vectors": "dense" not in embeddings.abilities,
        "embeds texts with its own algorithm": embeddings.text_encoder is not None,
        "composes unknown words from character n-grams": embeddings.subwords is not None,
        "has text options, such as stemming, stop words or phrases": embeddings.tokenizer.has_options,
    }
    if obstacle := next((description for description, applies in obstacles.items() if applies), None):
        raise InputError(
            f"{embeddings.ref} {obstacle}, so model2vec cannot reproduce its text vectors. Choose another `format`."
        )


def _format_tokenizer(ids: dict[str, int], *, lowercase: bool, is_whitespace: bool) -> bytes:
    """Return the content of a Hugging Face tokenizer.json."""
    apostrophe = {"type": "Replace", "pattern": {"Regex": "[’ʼ]"}, "content": "'"}
    normalizers = [] if is_whitespace else [{"type": "NFC"}, apostrophe]
    split_words = {"type": "Split", "pattern": {"Regex": _WORD_PATTERN}, "behavior": "Removed", "invert": True}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [],
        "normalizer": {"type": "Sequence", "normalizers": normalizers + ([{"type": "Lowercase"}] if lowercase else [])},
        "pre_tokenizer": {"type": "WhitespaceSplit"} if is_whitespace else split_words,
        "model": {
            "type": "WordPiece",
            "unk_token": _RESERVED_TOKENS[0],
            "continuing_subword_prefix": _CONTINUATION_PREFIX,
            "max_input_chars_per_word": MAX_WORD_LENGTH,
            "vocab": ids,
        },
    }
    return json.dumps(tokenizer, ensure_ascii=False).encode()
