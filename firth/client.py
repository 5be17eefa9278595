"""The HTTP client, whose models have the same query methods, responses and errors as a local model."""

import base64
import random
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from operator import methodcaller
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

import httpx
from pydantic import AliasPath, BaseModel, Field, ValidationError

from firth import errors
from firth.core.limits import MAX_EMBEDDED_TEXTS
from firth.core.requests import QueryRequest, Weighting
from firth.core.responses import ErrorDetail, ResponseT, Schema
from firth.core.text_arguments import check_encode_options, to_text_list
from firth.queries.methods import ModelOrRef, QueryMethods
from firth_store.refs import parse_ref

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from firth.catalog.descriptions import ModelDescription, ModelList

BodyT = TypeVar("BodyT", bound=BaseModel)

_MAX_RETRY_AFTER_SECONDS = 30
# Whatever the characters are, a body of this many stays within the server's limits on bytes and commas.
_MAX_CHUNK_CHARACTERS = 400_000
_ERROR_TYPES: dict[str, type[errors.FirthError]] = {
    "too_large": errors.InputError,
    "model_not_found": errors.UnknownModelError,
} | {
    error_type.code: error_type
    for error_type in (
        errors.InputError,
        errors.UnknownTextError,
        errors.UnsupportedQueryError,
        errors.UnknownModelError,
        errors.UnknownDocumentError,
        errors.DamagedVersionError,
        errors.UnsupportedVersionError,
    )
}


class _Embedding(Schema):
    embedding: str  # base64


class _EmbeddingsResponse(Schema):
    model: str
    data: list[_Embedding]


class _OpenAIError(Schema):
    code: str = Field(validation_alias=AliasPath("error", "code"))
    detail: str = Field(validation_alias=AliasPath("error", "message"))


class Client:
    """A connection pool for one Firth server. It is thread-safe, and closes when used as a context manager.

        with firth.Client("http://127.0.0.1:8000") as client:
            client.open("wiki").neighbours("paris")

    A request raises the same errors as the local library. It also raises `ServerError` if the server is unreachable or
    its response is not Firth's, and `BusyError` if it is still overloaded or rate-limiting after the retries.

    Args:
        url: The server's base URL, with or without `/v1`.
        api_key: The key to send as a bearer token.
        timeout: The timeout in seconds for each network operation, or None to wait indefinitely.
        retries: How many times to retry a request whose response has a `Retry-After` of at most 30 seconds.
        **options: Further arguments for `httpx.Client`.

    Raises:
        InputError: `url` or `api_key` is malformed.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        *,
        api_key: str | None = None,
        timeout: float | None = 60,
        retries: int = 2,
        **options: Any,
    ) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise errors.InputError("The server's URL must start with http:// or https://.")
        try:
            self._http = httpx.Client(base_url=url.rstrip("/").removesuffix("/v1"), timeout=timeout, **options)
        except httpx.InvalidURL as error:
            raise errors.InputError(f"The server's URL is not valid: {error}.") from error
        self._retries = retries
        if api_key is not None:
            if not (api_key.strip() and api_key.isascii() and api_key.strip().isprintable()):
                raise errors.InputError("The API key is empty, or is not printable ASCII. Copy it again.")
            self._http.headers["Authorization"] = f"Bearer {api_key.strip()}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the connections. The client and its models cannot be used afterwards."""
        self._http.close()

    def models(self) -> "ModelList":
        """List the server's models.

        Returns:
            A summary of each name's default version in `data`, and the models that cannot be opened in `unavailable`.
        """
        from firth.catalog.descriptions import ModelList

        return self._send("GET", "/v1/models", ModelList)

    def describe(self, ref: str) -> "ModelDescription":
        """Describe a version on the server.

        Args:
            ref: The version's REF.

        Returns:
            The same as `firth.describe`, without the provenance that a server keeps private.

        Raises:
            UnknownModelError: `ref` names no version.
        """
        from firth.catalog.descriptions import ModelDescription

        return self._send("GET", _get_model_path(ref), ModelDescription)

    def open(self, ref: str) -> "RemoteModel":
        """Return a model on the server, without sending a request.

        Args:
            ref: The model's REF. Unlike a local model, the result follows a REF that moves.

        Raises:
            InputError: `ref` is malformed.
        """
        return RemoteModel(self, ref)

    def _send(self, method: str, path: str, body_type: type[BodyT], **arguments: Any) -> BodyT:
        """Send a request with retries. `arguments` are those of `httpx.Client.request`."""
        for _ in range(self._retries):
            try:
                return self._send_once(method, path, body_type, arguments)
            except errors.BusyError as error:
                if error.retry_after > _MAX_RETRY_AFTER_SECONDS:
                    raise
                # Add up to 25% jitter so that clients do not retry simultaneously.
                time.sleep(error.retry_after * random.uniform(1, 1.25))
        return self._send_once(method, path, body_type, arguments)

    def _send_once(self, method: str, path: str, body_type: type[BodyT], arguments: dict[str, Any]) -> BodyT:
        host = self._http.base_url.netloc.decode()  # This omits any password in the URL.
        try:
            response = self._http.request(method, path, **arguments)
        except httpx.HTTPError as error:
            raise errors.ServerError(f"No response from {host}: {error!r}. Is `firth serve` running there?") from error
        try:
            if response.is_success:
                return body_type.model_validate_json(response.content)
            problem = _parse_error(response)
        except ValidationError as error:
            raise errors.ServerError(
                f"{host} returned {response.status_code} with {response.text[:100]!r}, which is not a Firth response. "
                "Check the URL and any proxy."
            ) from error
        if problem.code == errors.UnknownWordError.code:
            word, model = problem.word or "", problem.model or ""
            raise errors.UnknownWordError(word, model, problem.suggestions or [], bool(problem.stop_word))
        if (retry_after := response.headers.get("retry-after", "")).isdecimal():
            raise errors.BusyError(problem.detail, int(retry_after))
        raise _ERROR_TYPES.get(problem.code, errors.ServerError)(problem.detail)


class RemoteModel(QueryMethods):
    """A model on a server, as returned by `Client.open`. Each query is one HTTP request.

    Attributes:
        ref: The REF as given. The server resolves it for each request; a response's `model` names the version.
    """

    def __init__(self, client: Client, ref: str) -> None:
        self.ref, self._client, self._path = ref, client, _get_model_path(ref)

    def __repr__(self) -> str:
        return f"<firth.RemoteModel {self.ref}>"

    def encode(
        self, texts: str | Iterable[str], weighting: Weighting = None, *, dimensions: int | None = None
    ) -> "NDArray[np.float32]":
        """Return the same array as `Model.encode`, which describes the arguments and errors.

        Any number of texts is accepted. They are sent in chunks that fit the server's limits, and the version that
        encodes the first chunk encodes them all, even if the REF moves meanwhile.
        """
        import numpy as np

        check_encode_options(weighting, dimensions)
        text_list = to_text_list([texts] if isinstance(texts, str) else texts)
        options = {"encoding_format": "base64", "weighting": weighting, "dimensions": dimensions and int(dimensions)}
        sent_texts, data = text_list or [""], bytearray()  # An empty result still needs the dimension.
        for item in self._request_embeddings(sent_texts, options):
            data += base64.b64decode(item.embedding)
        vectors = np.frombuffer(data, "<f4").reshape(len(sent_texts), -1)
        return vectors[0] if isinstance(texts, str) else vectors[: len(text_list)]

    def _request_embeddings(self, texts: list[str], options: dict[str, Any]) -> Iterator[_Embedding]:
        ref, start, max_count = self.ref, 0, MAX_EMBEDDED_TEXTS
        while start < len(texts):
            end = _find_chunk_end(texts, start, max_count)
            body = {"model": ref, "input": texts[start:end], **options}
            try:
                response = self._client._send("POST", "/v1/embeddings", _EmbeddingsResponse, json=body)
            except errors.InputError as error:
                # Sparse and neural models have lower limits, which only the server knows.
                if end - start == 1 or "Split " not in str(error):
                    raise
                max_count = (end - start) // 2
            else:
                ref, start = response.model, end
                yield from response.data

    def execute(
        self, request: QueryRequest, response_type: type[ResponseT], others: Sequence[ModelOrRef] = ()
    ) -> ResponseT:
        """Send a validated request to the server. See `QueryMethods.execute`."""
        from firth.queries.registry import get_spec  # It imports NumPy, so it is deferred to the first query.

        for other in others:  # The REF of a model from elsewhere could name a different version on this server.
            if not (isinstance(other, str) or (isinstance(other, RemoteModel) and other._client is self._client)):
                raise errors.InputError(f"Found {other!r}, expected a REF or a model opened by the same client.")
        try:  # The queries of a batch may contain NumPy arrays and scalars.
            fields = request.model_dump(
                mode="json", by_alias=True, exclude_defaults=True, fallback=methodcaller("tolist")
            )
        except ValueError as error:
            raise errors.InputError(f"The query cannot be sent as JSON: {error}") from error
        spec = get_spec(type(request))
        if "POST" in spec.methods:  # A body can hold longer lists than a URL.
            return self._client._send("POST", f"{self._path}/{spec.path}", response_type, json=fields)
        return self._client._send("GET", f"{self._path}/{spec.path}", response_type, params=fields)


def _parse_error(response: httpx.Response) -> ErrorDetail:
    """Parse a problem document, or an error in OpenAI's format from `/v1/embeddings`."""
    try:
        return ErrorDetail.model_validate_json(response.content)
    except ValidationError:
        error = _OpenAIError.model_validate_json(response.content)
        return ErrorDetail(code=error.code, detail=error.detail)


def _find_chunk_end(texts: list[str], start: int, max_count: int) -> int:
    """Return the end index of the longest chunk from `start` that fits one request. It has at least one text."""
    sizes = list(accumulate(map(len, texts[start : start + max_count])))
    return start + max(1, bisect_right(sizes, _MAX_CHUNK_CHARACTERS))


def _get_model_path(ref: str) -> str:
    parse_ref(ref)
    return f"/v1/models/{quote(ref, safe='@')}"
