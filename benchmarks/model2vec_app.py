"""The text-serving peer: FastAPI around model2vec, with an `async def` route. It does not count tokens."""

import base64
import os
from typing import Literal

import orjson
from fastapi import FastAPI, Response
from model2vec import StaticModel
from pydantic import BaseModel


class EmbeddingsRequest(BaseModel):
    model: str
    input: str | list[str]
    encoding_format: Literal["float", "base64"] = "float"


class Embedding(BaseModel):
    object: str
    index: int
    embedding: str | list[float]


class EmbeddingsResponse(BaseModel):
    object: str
    model: str
    data: list[Embedding]


def make_response(request, rows):
    data = [{"object": "embedding", "index": index, "embedding": row} for index, row in enumerate(rows)]
    return {"object": "list", "model": request.model, "data": data}


def create_app() -> FastAPI:
    model = StaticModel.from_pretrained(os.environ["MODEL"])
    app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})

    def encode_input(request):
        vectors = model.encode([request.input] if isinstance(request.input, str) else request.input)
        return [base64.b64encode(row).decode() for row in vectors] if request.encoding_format == "base64" else vectors

    @app.post("/v1/embeddings")
    async def create_embeddings(request: EmbeddingsRequest):
        """The usual form: the route returns a dict."""
        rows = encode_input(request)
        return make_response(request, rows if isinstance(rows, list) else rows.tolist())

    @app.post("/typed/v1/embeddings")
    async def create_typed_embeddings(request: EmbeddingsRequest) -> EmbeddingsResponse:
        """A faster form: Pydantic serialises the declared response type."""
        rows = encode_input(request)
        return make_response(request, rows if isinstance(rows, list) else rows.tolist())

    @app.post("/orjson/v1/embeddings")
    async def create_embeddings_with_orjson(request: EmbeddingsRequest) -> Response:
        """The fastest form: orjson serialises the arrays directly, and the response is not validated."""
        body = orjson.dumps(make_response(request, encode_input(request)), option=orjson.OPT_SERIALIZE_NUMPY)
        return Response(body, media_type="application/json")

    return app
