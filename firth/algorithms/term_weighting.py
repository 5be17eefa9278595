"""Term weights for tf-idf and LSA, shared by training and inference."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from firth_store.version import Version

WeightingScheme = Literal["binary", "count", "tfidf", "log-tfidf"]


def has_idf(scheme: WeightingScheme) -> bool:
    """Return whether `scheme` multiplies term frequencies by the inverse document frequency."""
    return scheme.endswith("tfidf")


def compute_term_frequencies(
    scheme: WeightingScheme, counts: NDArray[np.floating], lengths: NDArray[np.number] | int
) -> NDArray[np.floating]:
    """Return the term frequency (tf) factor of each count.

    Args:
        scheme: The weighting scheme.
        counts: Non-zero counts of words in texts.
        lengths: The number of in-vocabulary tokens in the text of each count.
    """
    if scheme == "tfidf":
        return np.asarray(counts / lengths)
    if scheme == "log-tfidf":
        return np.asarray(1 + np.log2(counts))
    return np.ones_like(counts) if scheme == "binary" else counts


class TermWeighter:
    """Weights the words of a query as those of a version's documents were weighted."""

    def __init__(self, version: Version, settings: Mapping[str, object]) -> None:
        self.scheme: WeightingScheme = TypeAdapter(WeightingScheme).validate_python(settings["weights"])
        # log10(N / df) for each word, or 1 if the scheme has no idf
        self.idf = version.load_array("idf", np.float32, version.manifest.content.words)

    def weight_tokens(self, token_rows: NDArray[np.int64]) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
        """Return the distinct rows among a text's `token_rows`, and the weight of each."""
        rows, counts = np.unique(token_rows, return_counts=True)
        return rows, compute_term_frequencies(self.scheme, counts.astype(np.float64), len(token_rows)) * self.idf[rows]
