"""What a probe measures: a stored version, or an external encoder such as an embedding service."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from firth.core.embeddings import Embeddings
from firth.core.lookup import BatchTextEncoder
from firth.core.requests import Weighting
from firth.core.text_encoding import encode_texts

Result = TypeVar("Result")


class ExternalEncoder:
    """A model outside the store, which has no vocabulary. Each distinct text is encoded once.

    Args:
        ref: The model's name in responses and messages.
        encode: Maps a non-empty list of texts to finite vectors, with shape (texts, dim).
    """

    def __init__(self, ref: str, encode: Callable[[list[str]], NDArray[np.float32]]) -> None:
        self.ref, self._encode = ref, encode
        self._vectors: dict[str, NDArray[np.float32]] = {}
        self._cache: dict[str, object] = {}

    def prefetch(self, texts: Iterable[str]) -> None:
        """Encode those of `texts` that are not cached, in one call."""
        if new_texts := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            self._vectors.update(zip(new_texts, self._encode(new_texts), strict=True))

    def encode_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the vectors of `texts`, as the model gave them."""
        self.prefetch(texts)
        return np.array([self._vectors[text] for text in texts]) if texts else np.empty((0, 0), np.float32)

    def compute_digest(self) -> str:
        """Return the SHA-256 of the cached texts and their vectors."""
        digest = hashlib.sha256()
        for text in sorted(self._vectors):
            digest.update(text.encode() + b"\0" + self._vectors[text].tobytes())
        return f"sha256:{digest.hexdigest()}"

    def get_or_compute(self, key: str, compute: Callable[[], Result]) -> Result:
        """Return the value cached under `key`, calling `compute` on a miss."""
        if key not in self._cache:
            self._cache[key] = compute()
        return cast("Result", self._cache[key])


ProbeSource = Embeddings | ExternalEncoder


def is_text_model(source: ProbeSource) -> bool:
    """Return whether `source` encodes any word as a text, so that its vocabulary does not limit the probes."""
    return isinstance(source, ExternalEncoder) or isinstance(source.text_encoder, BatchTextEncoder)


def embed_words(source: ProbeSource, words: list[str]) -> NDArray[np.float32]:
    """Return the vector of each word as a text. A text model's vectors keep their norms, which RIPA depends on."""
    if isinstance(source, Embeddings) and is_text_model(source):
        return source.compose_from_subwords(words)
    return embed_texts(source, words)


def embed_texts(source: ProbeSource, texts: Sequence[str], weighting: Weighting = None) -> NDArray[np.float32]:
    """Return the vectors of `texts`. A text with no known token gets a zero vector."""
    if isinstance(source, ExternalEncoder):
        return source.encode_texts(texts)
    return encode_texts(source, texts, weighting).vectors
