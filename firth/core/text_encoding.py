"""Embeds a batch of texts. `Model.encode` and every embedding protocol go through `encode_texts`."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.core.lookup import BatchTextEncoder, Lookup
from firth.core.requests import Weighting
from firth.errors import UnknownTextError
from firth.search.scoring import l2_normalize
from firth.text.tokenizer import is_unicode

if TYPE_CHECKING:
    from firth.core.batch_pooling import BatchPooler


class EncodedTexts(NamedTuple):
    """The vectors of a batch of texts. `token_counts` and `unknown` are only valid if details were requested."""

    vectors: NDArray[np.float32]  # (texts, text_dim); each row is a unit vector or zero
    token_counts: Sequence[int]
    unknown: Sequence[Sequence[str]]  # each text's distinct tokens that have no vector


def encode_texts(
    embeddings: Embeddings, texts: Sequence[str], weighting: Weighting = None, *, with_details: bool = False
) -> EncodedTexts:
    """Return the unit vectors of `texts`. A text with no known token gets a zero vector.

    Args:
        embeddings: The version.
        texts: Strings of valid Unicode.
        weighting: Overrides the version's own pooling.
        with_details: Whether to also count the tokens and list the unknown ones, which takes longer.

    Raises:
        UnsupportedQueryError: The version cannot embed texts.
    """
    if isinstance(encoder := embeddings.text_encoder, BatchTextEncoder):
        token_counts = encoder.count_tokens(texts) if with_details else []
        return EncodedTexts(encoder.encode_texts(texts, weighting), token_counts, [()] * len(texts))
    if encoder is None and "dense" in embeddings.abilities:
        pooler = embeddings.get_or_compute("batch pooler", lambda: _create_pooler(embeddings))
        vectors, deferred, token_counts, unknown = pooler.pool_texts(texts, weighting, with_details)
    else:
        vectors = np.empty((len(texts), embeddings.text_dim), np.float32)
        deferred, token_counts, unknown = [*range(len(texts))], [0] * len(texts), [()] * len(texts)
    for index in deferred:
        lookup = Lookup(embeddings)
        try:
            vectors[index] = l2_normalize(lookup.embed_text(texts[index], weighting))
        except UnknownTextError:
            vectors[index] = 0
        token_counts[index] = lookup.token_count
        unknown[index] = [*lookup.unknown]
    return EncodedTexts(vectors, token_counts, unknown)


def encode_with_lookup(lookup: Lookup, texts: Sequence[str], weighting: Weighting) -> NDArray[np.float32] | None:
    """Like `encode_texts`, but record spellings, composed words and unknown tokens in `lookup`, as `embed_text` does.

    Returns:
        The vectors, or None if the version must embed each text with `lookup.embed_text` instead.
    """
    embeddings = lookup.embeddings
    has_independent_pieces = embeddings.splitter.get_piece_splitter() is str.split
    if embeddings.text_encoder or "dense" not in embeddings.abilities or not has_independent_pieces:
        return None
    if not all(text.isascii() or is_unicode(text) for text in texts):
        return None
    encoded = encode_texts(embeddings, texts, weighting, with_details=True)
    unknown = lookup.unknown | dict.fromkeys(chain.from_iterable(encoded.unknown))  # in the order of the texts
    pieces = dict.fromkeys(chain.from_iterable(map(str.split, texts)))
    lookup.find_vectors([*dict.fromkeys(lookup.tokenize(" ".join(pieces)))])
    lookup.unknown = unknown
    return encoded.vectors


def _create_pooler(embeddings: Embeddings) -> "BatchPooler":
    from firth.core.batch_pooling import BatchPooler  # It imports SciPy, which most commands do not need.

    return BatchPooler(embeddings)
