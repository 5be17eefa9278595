"""The protocol of Hugging Face's text-embeddings-inference (TEI), with `/v1/models/{ref}` as the base URL."""

from contextlib import suppress
from typing import Any, Literal

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from firth.algorithms.static_text import StaticTextModel
from firth.core.embeddings import Embeddings
from firth.core.limits import MAX_EMBEDDED_TEXTS
from firth.core.lookup import Lookup
from firth.core.requests import Weighting
from firth.core.text_encoding import encode_texts
from firth.core.text_ranking import rank_texts
from firth.core.truncation import truncate_vectors
from firth.errors import InputError, UnknownTextError
from firth_app.api.paths import TEI_BASE_PATH, TEI_EMBED_PATH, TEI_RERANK_PATH
from firth_app.api.protocols.route import Dimensions, ProtocolRequest, ProtocolRoute, TextInput, TextList
from firth_app.api.protocols.text_tasks import (
    MAX_RANKED_TEXTS,
    check_embedding_limits,
    check_texts,
    estimate_vector_cost,
    run_encoding_task,
    run_ranking_task,
)
from firth_app.api.state import AppState


class TeiRequest(ProtocolRequest):
    """The options for texts that exceed a static text model's maximum length. Other models have no maximum."""

    truncate: bool | None = Field(None, description="If false, a text that the model would truncate is an error.")
    truncation_direction: Literal["right", "Right", "left", "Left"] = Field(
        "right", description="Models keep the start of a text, so with `left` a text that is too long is an error."
    )


class TeiEmbedRequest(TeiRequest):
    """A request in TEI's format, with the additional field `weighting`."""

    inputs: TextInput = Field(description=f"One text, or up to {MAX_EMBEDDED_TEXTS:,}.")
    normalize: bool = Field(True, description="If false, the vectors are those of `text/vector`.")
    dimensions: Dimensions = None
    prompt_name: str | None = Field(None, description="It must be null, because no model has prompts.")


class TeiRerankRequest(TeiRequest):
    """A request in TEI's format, with the additional field `weighting`."""

    query: str
    texts: TextList = Field(description=f"Up to {MAX_RANKED_TEXTS:,} texts.")
    raw_scores: bool = Field(False, description="If true, a score is the cosine, or -1 for a text with no vector.")
    return_text: bool = False


class TeiRank(BaseModel):
    """One text's score."""

    index: int = Field(description="The zero-based index in `texts`.")
    score: float = Field(description="The cosine similarity to the query, or 0 if that is negative.")
    text: str | None = Field(None, description="Present only with `return_text`.")


async def embed_inputs(state: AppState, embeddings: Embeddings, request: TeiEmbedRequest) -> bytes:
    """Compute text embeddings with text-embeddings-inference's protocol. A text with no known token gets zeros."""
    texts = check_texts("inputs", request.inputs)
    if request.prompt_name is not None:
        raise InputError(f"prompt_name is {request.prompt_name[:60]!r}, but {embeddings.ref} has no prompts. Omit it.")

    def encode_inputs() -> NDArray[np.float32]:
        _check_truncation(embeddings, texts, request)
        if request.normalize:
            return truncate_vectors(encode_texts(embeddings, texts, request.weighting).vectors, request.dimensions)
        return _encode_unnormalized(embeddings, texts, request.weighting)[:, : request.dimensions]

    await check_embedding_limits(state, embeddings, len(texts), request.dimensions)
    vectors = await run_encoding_task(state, embeddings, texts, encode_inputs)
    return await state.scheduler.run_task(estimate_vector_cost(*vectors.shape), _serialize_vectors, vectors)


async def rerank_texts(state: AppState, embeddings: Embeddings, request: TeiRerankRequest) -> bytes:
    """Sort texts by their cosine similarity to a query, with text-embeddings-inference's protocol."""
    [query], texts = check_texts("query", request.query), check_texts("texts", request.texts, MAX_RANKED_TEXTS)

    def build_response() -> bytes:
        _check_truncation(embeddings, [query, *texts], request)
        ranking = rank_texts(embeddings, query, texts, request.weighting)
        scores = (ranking.cosines if request.raw_scores else ranking.cosines.clip(0)).tolist()
        ranks: list[dict[str, Any]] = [
            {"index": index, "score": score} for index, score in zip(ranking.indices, scores, strict=True)
        ]
        for rank in ranks if request.return_text else ():
            rank["text"] = texts[rank["index"]]
        return orjson.dumps(ranks)

    return await run_ranking_task(state, embeddings, [query, *texts], build_response)


def _serialize_vectors(vectors: NDArray[np.float32]) -> bytes:
    return b"[%b]" % b",".join([orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY) for row in vectors])


def _check_truncation(embeddings: Embeddings, texts: list[str], request: TeiRequest) -> None:
    if request.truncate is not False and request.truncation_direction.lower() == "right":
        return
    if isinstance(model := embeddings.text_encoder, StaticTextModel) and model.truncates_any(texts):
        raise InputError(
            f"A text exceeds the maximum length of {embeddings.ref}, {model.piece_settings.max_length:,} tokens. "
            'Split it, or send "truncate": true and "truncation_direction": "right".'
        )


def _encode_unnormalized(embeddings: Embeddings, texts: list[str], weighting: Weighting) -> NDArray[np.float32]:
    if isinstance(model := embeddings.text_encoder, StaticTextModel):
        model.check_weighting(weighting)
        return model.encoder.encode(texts)
    vectors = np.zeros((len(texts), embeddings.text_dim), np.float32)
    for index, text in enumerate(texts):
        with suppress(UnknownTextError):
            vectors[index] = Lookup(embeddings).embed_text(text, weighting)
    return vectors


_EMBED_EXAMPLES = {"one text": {"inputs": ["The state of our union is strong."]}}
_RERANK_EXAMPLES = {"two texts": {"query": "public education", "texts": ["Taxes must fall.", "We need teachers."]}}
ROUTES: list[ProtocolRoute[Any]] = [
    # huggingface_hub's InferenceClient posts to the base URL itself.
    *(
        ProtocolRoute(path, name, "tei", TeiEmbedRequest, list[list[float]], embed_inputs, _EMBED_EXAMPLES)
        for path, name in ((TEI_EMBED_PATH, "embed_inputs"), (TEI_BASE_PATH, "extract_features"))
    ),
    ProtocolRoute(
        TEI_RERANK_PATH, "rerank_texts", "tei", TeiRerankRequest, list[TeiRank], rerank_texts, _RERANK_EXAMPLES
    ),
]
