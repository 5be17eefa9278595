"""OpenAI's embeddings protocol."""

from binascii import b2a_base64
from typing import Literal

import orjson
from pydantic import BaseModel, Field

from firth.core.embeddings import Embeddings
from firth.core.limits import MAX_EMBEDDED_TEXTS
from firth.core.text_encoding import EncodedTexts
from firth.core.truncation import truncate_vectors
from firth_app.api.paths import EMBEDDINGS_PATH
from firth_app.api.protocols.route import Dimensions, ModelRequest, ProtocolRoute, TextInput
from firth_app.api.protocols.text_tasks import (
    check_embedding_limits,
    check_texts,
    encode_with_details,
    estimate_vector_cost,
)
from firth_app.api.state import AppState

_ITEM_TEMPLATE = b'{"object":"embedding","index":%d,"embedding":%b,"unknown":%b,"zero_vector":%b}'
_RESPONSE_TEMPLATE = b'{"object":"list","model":%b,"data":[%b],"usage":{"prompt_tokens":%d,"total_tokens":%d}}'


class EmbeddingsRequest(ModelRequest):
    """A request in OpenAI's format, with the additional field `weighting`."""

    input: TextInput = Field(description=f"One text, or up to {MAX_EMBEDDED_TEXTS:,}.")
    encoding_format: Literal["float", "base64"] | None = "float"
    dimensions: Dimensions = None


class EmbeddingItem(BaseModel):
    """The embedding of one input text."""

    object: Literal["embedding"]
    index: int
    embedding: list[float] | str = Field(description="A unit or zero vector. Base64 encodes little-endian float32.")
    unknown: list[str] = Field(description="The tokens that were skipped because they are not in the vocabulary.")
    zero_vector: bool = Field(description="True if the text has no known token, or its word vectors sum to zero.")


class TokenUsage(BaseModel):
    """The number of tokens in all input texts."""

    prompt_tokens: int
    total_tokens: int


class EmbeddingsResponse(BaseModel):
    """One embedding for each input text, in the same order."""

    object: Literal["list"]
    model: str = Field(description="The version that computed the embeddings.")
    data: list[EmbeddingItem]
    usage: TokenUsage


async def create_embeddings(state: AppState, embeddings: Embeddings, request: EmbeddingsRequest) -> bytes:
    """Compute text embeddings with OpenAI's protocol. A text with no known token gets a zero vector."""
    texts = check_texts("input", request.input)
    await check_embedding_limits(state, embeddings, len(texts), request.dimensions)
    encoded = await encode_with_details(state, embeddings, texts, request.weighting)
    cost = estimate_vector_cost(*encoded.vectors.shape)
    return await state.scheduler.run_task(cost, _serialize_response, embeddings, encoded, request)


def _serialize_response(embeddings: Embeddings, encoded: EncodedTexts, request: EmbeddingsRequest) -> bytes:
    vectors = truncate_vectors(encoded.vectors, request.dimensions)
    # Rows are serialised separately, because one call for a large response would hold the GIL until it returns.
    if request.encoding_format == "base64":
        rows = [b'"%b"' % b2a_base64(row, newline=False) for row in vectors.astype("<f4", copy=False)]
    else:
        rows = [orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY) for row in vectors]
    # The first value decides almost every row, which is faster than `vectors.any(axis=1)`.
    nonzero_flags = [value or vectors[index].any() for index, value in enumerate(vectors[:, 0].tolist())]
    fields = zip(rows, encoded.unknown, nonzero_flags, strict=True)
    items = [
        _ITEM_TEMPLATE % (index, row, orjson.dumps(unknown) if unknown else b"[]", b"false" if is_nonzero else b"true")
        for index, (row, unknown, is_nonzero) in enumerate(fields)
    ]
    token_count = sum(encoded.token_counts)
    return _RESPONSE_TEMPLATE % (orjson.dumps(embeddings.ref), b",".join(items), token_count, token_count)


_EXAMPLES = {"one text": {"model": "sotu", "input": ["The state of our union is strong."]}}
ROUTES = [
    ProtocolRoute(
        EMBEDDINGS_PATH,
        "create_embeddings",
        "openai",
        EmbeddingsRequest,
        EmbeddingsResponse,
        create_embeddings,
        _EXAMPLES,
    )
]
