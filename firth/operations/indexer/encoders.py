"""Encodes records with any model that has text vectors, and selects the model's files that a collection carries."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from firth.algorithms.piece_encoder import PieceEncoder
from firth.algorithms.static_text import StaticTextModel
from firth.core.embeddings import Embeddings
from firth.core.text_encoding import encode_texts
from firth.errors import InputError
from firth.operations.indexer.passages import MAX_PASSAGE_TOKENS, split_passages
from firth.operations.indexer.schemas import RecordBatch
from firth.search.scoring import l2_normalize
from firth.text.tokenizer import Tokenizer
from firth_store.collection import FEATURE_NAME, MAX_DIM, SEGMENT_PREFIX
from firth_store.draft import Draft
from firth_store.manifest import ContentRecord
from firth_store.pieces import PieceTable
from firth_store.vocabulary import make_vocabulary_arrays

# A file's role is the part of its name before the first dot.
_WORD_MODEL_ROLES = {
    *("words", "counts", "aliases", "forms", "tokenizer-probes", "word-totals"),
    *("vectors", "subwords", "erased", "pooling", "centre"),
}
_DOCUMENT_ROLES = {"ids", "excerpts", "documents"}  # a document model's training documents


class RecordEncoder:
    """Splits records into passages, and encodes them."""

    dim: int
    _max_short_length: int  # An ASCII text of up to this many characters is known to fit in one passage.

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """Return the number of tokens in each text."""
        raise NotImplementedError

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Return the unit vector of each whole text, or zeros if it has no known token."""
        raise NotImplementedError

    def encode_batch(self, batch: RecordBatch) -> RecordBatch:
        """Return `batch` with its passages' spans and vectors."""
        texts, limit = batch.texts, self._max_short_length
        indexes = [index for index, text in enumerate(texts) if len(text) > limit or not text.isascii()]
        spans = {
            index: split_passages(texts[index], self.count_tokens)
            for index, count in zip(indexes, self.count_tokens([texts[index] for index in indexes]), strict=True)
            if count > MAX_PASSAGE_TOKENS
        }
        if spans:
            texts = [
                text[start:stop] for index, text in enumerate(texts) for start, stop in spans.get(index, [(0, None)])
            ]
        return batch._replace(vectors=self.encode(texts), passage_spans=spans)


class StaticEncoder(RecordEncoder):
    """A static text model without its `max_length`, which would also cut a text by its number of characters."""

    _max_short_length = MAX_PASSAGE_TOKENS - 1  # A tokenizer may add one token for the start of a text.

    def __init__(self, table: PieceTable) -> None:
        self.table, self.dim = table, table.vectors.shape[1]

    @cached_property
    def _encoder(self) -> PieceEncoder:
        return PieceEncoder(replace(self.table, settings=self.table.settings.model_copy(update={"max_length": None})))

    def tokenize(self, texts: Sequence[str]) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """Return the token ids of all texts, and the offset of each text's first one."""
        return self._encoder.tokenize(texts)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return list(np.diff(self.tokenize(texts)[1]).tolist())

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        vectors = self._encoder.encode_units(texts)
        # Scores are dot products, and a float16 model's vectors are only nearly unit length.
        return l2_normalize(vectors).astype(np.float32) if self.table.settings.float16_output else vectors


class WordEncoder(RecordEncoder):
    """A model that uses Firth's tokenizer: word vectors, lsa, doc2vec or elmo."""

    _max_short_length = MAX_PASSAGE_TOKENS

    def __init__(self, embeddings: Embeddings) -> None:
        self._embeddings, self.dim = embeddings, embeddings.text_dim

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [len(self._embeddings.split_text(text)[0]) for text in texts]

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return encode_texts(self._embeddings, texts).vectors


def create_encoder(embeddings: Embeddings) -> RecordEncoder:
    """Return the encoder of a version, which may itself be a collection.

    Raises:
        InputError: The version has no dense text vectors.
    """
    version, algorithm = embeddings.version, embeddings.algorithm
    if (dim := embeddings.text_dim) > MAX_DIM or embeddings.is_sparse:
        raise InputError(
            f"{version.ref} ({version.manifest.provenance.algo}) has {'sparse ' if embeddings.is_sparse else ''}text "
            f"vectors of {dim:,} dimensions, and a collection needs dense ones of up to {MAX_DIM:,}. Use another "
            "`model`, such as a static text model or lsa. Every collection also has a BM25 index for exact terms."
        )
    if isinstance(algorithm, StaticTextModel):
        return StaticEncoder(PieceTable.load(version, algorithm.piece_settings))
    return WordEncoder(embeddings)


def link_encoder(draft: Draft, embeddings: Embeddings) -> ContentRecord:
    """Add the files that encode texts to `draft`, and return the content record for them.

    The word index, training tables and training documents are left out, and so are a static model's word vectors.
    """
    version = embeddings.version
    content, dropped_features = version.manifest.content.model_copy(deep=True), {FEATURE_NAME}
    names = [name for name, file in version.manifest.files.items() if not file.derived]
    roles = {name.partition(".")[0] for name in names if not name.startswith(SEGMENT_PREFIX)} - _DOCUMENT_ROLES
    if isinstance(embeddings.algorithm, StaticTextModel):
        roles.discard("vectors")
        dropped_features |= {"dense", "quantised"}
    elif embeddings.text_encoder is None:
        roles &= _WORD_MODEL_ROLES
        dropped_features |= {content.method.name} if content.method else set()
        content.method = None
    elif content.method and "documents" in content.method.settings:
        content.method.settings |= {"documents": 0, "numbers": 0}
    draft.link_files(version, [name for name in names if name.partition(".")[0] in roles])
    content.requires = [*(name for name in content.requires if name not in dropped_features), FEATURE_NAME]
    return content


def write_empty_vocabulary(draft: Draft) -> ContentRecord:
    """Add the files that every version has to a collection without an encoder, and return their content record."""
    for name, array in {**make_vocabulary_arrays([]), "counts": np.empty(0, np.int64)}.items():
        draft.add_array(name, array)
    tokenizer = Tokenizer(lowercase=False).model_dump()
    return ContentRecord(
        requires=[FEATURE_NAME], words=0, dim=0, tokenizer=tokenizer, subwords=None, method=None, pooling=None
    )
