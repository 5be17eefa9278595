"""Publishes a static text model. Importing and deriving both use it."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from firth.algorithms.piece_encoder import PieceEncoder
from firth.model import Model
from firth.operations.publisher import publish_draft
from firth.search.index_builder import IndexChoice
from firth.text.tokenizer import Tokenizer
from firth_store.draft import Draft
from firth_store.manifest import Provenance
from firth_store.matrix import Precision, make_block_slices
from firth_store.store import Store


def publish_static_model(
    store: Store,
    draft: Draft,
    name: str,
    encoder: PieceEncoder,
    words: Sequence[str],
    *,
    provenance: Provenance,
    counts: NDArray[Any] | None = None,
    counts_estimated: bool = False,
    index: IndexChoice = "auto",
    precision: Precision = "float32",
) -> Model:
    """Add the encoder's table and its vectors of `words` to `draft`, and publish it as the next version of `name`.

    Args:
        store: The store that created `draft`.
        draft: The draft, which may already contain additional arrays.
        name: The model's name.
        encoder: The model.
        words: The vocabulary, which searches draw their results from.
        provenance: The origin to record in the manifest.
        counts: Each word's corpus frequency, or None to estimate it from rank.
        counts_estimated: Whether `counts` are estimates.
        index: The kind of search index.
        precision: The type of a table that `derive_encoder` quantised. The word vectors get it too, if that is exact.
    """
    if precision != "float32" and (encoder.find_single_tokens(words) < 0).any():
        precision = "float32"  # A mean of several rows would be rounded, and so differ from the encoder's vector.
    blocks = make_block_slices(len(words), encoder.table.vectors.shape[1])
    draft.add_matrix("vectors", (encoder.encode(words[block]) for block in blocks), precision)
    return publish_draft(
        store,
        draft,
        name,
        [word.encode() for word in words],
        counts=counts,
        counts_estimated=counts_estimated,
        tokenizer=Tokenizer(lowercase=False),  # for queries that split a text into words, such as `text_distance`
        provenance=provenance,
        index=index,
        method=encoder.table.write(draft),
    )
