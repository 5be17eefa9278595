"""Small static text models, saved by model2vec itself."""

import json
from functools import cache

import numpy as np
import pytest
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

WORDS = [
    *("the", "a", "is", "in", "of", "and", "king", "queen", "man", "woman", "he", "she", "dish", "wash", "cat", "dog"),
    *("sat", "on", "mat", "house", "river", "doctor", "nurse", "café", "Paris", "paris"),
]
SUFFIXES = ["er", "ing", "s", "wash", "dom"]
ALPHABET = list("abcdefghijklmnopqrstuvwxyzKPT.,'#é")
SPECIAL_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]"]
TOKENIZER_KINDS = ["wordpiece", "cased-wordpiece", "byte-level-bpe", "unigram", "word-level"]


def create_tokenizer(kind, words=WORDS):
    """Return a tokenizer in which each of `words` is one token."""

    def assign_ids(tokens):
        return {token: index for index, token in enumerate(dict.fromkeys([*SPECIAL_TOKENS, *tokens]))}

    if kind.endswith("wordpiece"):
        tokens = ["[unused0]", *ALPHABET, *words, *(f"##{piece}" for piece in [*SUFFIXES, *ALPHABET])]
        tokenizer = Tokenizer(models.WordPiece(assign_ids(tokens), unk_token="[UNK]"))
        tokenizer.normalizer = normalizers.BertNormalizer(lowercase=kind == "wordpiece")
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    elif kind == "byte-level-bpe":
        pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokens = [pre_tokenizer.pre_tokenize_str(f" {word}")[0][0] for word in words]
        merges = dict.fromkeys((token[:end], token[end]) for token in tokens for end in range(1, len(token)))
        merges |= {("e", "r"): None, ("i", "n"): None, ("in", "g"): None}
        tokens = [*sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
        tokenizer = Tokenizer(models.BPE(assign_ids(tokens), list(merges)))
        tokenizer.pre_tokenizer = pre_tokenizer
    elif kind == "unigram":
        tokens = assign_ids([*(f"▁{word}" for word in words), *SUFFIXES, "▁", *ALPHABET])
        tokenizer = Tokenizer(models.Unigram([(token, -2 - index / 100) for token, index in tokens.items()], unk_id=1))
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    else:
        tokenizer = Tokenizer(models.WordLevel(assign_ids(words), unk_token="[UNK]"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    return tokenizer


def save_static_model(
    directory, kind="wordpiece", *, words=WORDS, dim=16, dtype="float32", weights=False, mapping=False, **options
):
    """Save a model with random vectors, and return it as a `model2vec.StaticModel`, which is the oracle.

    `options` are those of `model2vec.StaticModel`, such as `normalize` (here True by default) and `max_length`.
    """
    from model2vec import StaticModel

    rng, tokenizer = np.random.default_rng(0), create_tokenizer(kind, words)
    token_count = tokenizer.get_vocab_size()
    row_count = token_count // 2 if mapping else token_count
    vectors = rng.normal(size=(row_count, dim)) * rng.uniform(0.5, 3, (row_count, 1))
    model = StaticModel(
        (vectors * 10 if dtype == "int8" else vectors).astype(dtype),
        tokenizer,
        config={"model_type": "model2vec", "architectures": ["StaticModel"]},
        weights=rng.uniform(0.1, 2, token_count) if weights else None,
        token_mapping=rng.integers(row_count, size=token_count, dtype=np.int32) if mapping else None,
        **{"normalize": True, **options},
    )
    model.save_pretrained(directory)
    return model


def update_json(path, **fields):
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@cache
def download_potion(name="potion-base-8M"):
    """Return the cached directory of a published model, or skip the test if the Hub cannot be reached."""
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(f"minishlab/{name}", allow_patterns=["*.json", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"Cannot download minishlab/{name}: {error}")
