"""A client of OpenAI's embeddings protocol, as a function from texts to vectors."""

import base64
import json
import re
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import httpx
import numpy as np
from numpy.typing import NDArray

from firth.errors import InputError, ServerError
from firth.operations.external.api_keys import KEY_VARIABLE, read_api_key
from firth.operations.external.transport import ServiceResponse, Transport
from firth.operations.external.vector_batches import BatchValidator
from firth.utils.progress import create_progress_bar

_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$)", re.IGNORECASE)
_INVALID_REQUEST_STATUSES = (400, 413, 422)  # Services report an oversized batch with any of these.
_UNKNOWN_PATH_STATUSES = (404, 405)
_MAX_TIMEOUT_SECONDS = 86_400


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible embedding service. Calling it with texts returns their vectors.

        firth.audit(firth.Endpoint("http://localhost:11434", "nomic-embed-text"))

    The key is read from the environment on each call, and is not kept.

    Attributes:
        url: The service's URL, with or without `/v1` or `/embeddings`.
        model: The model's name at the service.
        api_key_env: The environment variable that holds the key. The default is FIRTH_ENDPOINT_API_KEY, or else
            OPENAI_API_KEY if `url` is OpenAI's or has the origin of OPENAI_BASE_URL.
        timeout: The seconds within which each response must be complete. A request that times out is not retried.
        retries: The maximum number of retries of a request after a lost connection or status 408, 409, 429 or 5xx.
        batch_size: The maximum number of texts per request. It is halved while the service rejects the batches.

    Raises:
        InputError: An argument is invalid.
    """

    url: str = field(repr=False)  # Its query string may hold a secret.
    model: str
    _: KW_ONLY
    api_key_env: str | None = field(default=None, repr=False)
    timeout: float = 60
    retries: int = 4
    batch_size: int = 256

    def __post_init__(self) -> None:
        _list_candidate_urls(self.url)
        if not self.model.strip():
            raise InputError("The endpoint's model name is empty. Give the name that the service uses.")
        if not 0 < self.timeout <= _MAX_TIMEOUT_SECONDS:
            raise InputError(f"`timeout` is {self.timeout}; expected above 0 and at most {_MAX_TIMEOUT_SECONDS:,} s.")
        if self.retries < 0 or self.batch_size < 1:
            raise InputError(f"`retries` is {self.retries} and `batch_size` {self.batch_size}; the minima are 0 and 1.")

    def __call__(self, texts: Iterable[str]) -> NDArray[np.float32]:
        """Return the service's vectors of `texts`, with shape (texts, dim).

        Raises:
            InputError: `texts` is one string, or the key is unset or malformed.
            ServerError: The service is unreachable, timed out, failed, or returned invalid vectors.
        """
        if isinstance(texts, str):
            raise InputError("Found one string; expected a list of texts.")
        texts, urls = list(texts), _list_candidate_urls(self.url)
        api_key = read_api_key(urls[0], self.api_key_env)
        with httpx.Client() as client, create_progress_bar("Embedding", len(texts), " texts") as progress_bar:
            session = _Session(Transport(client, api_key, self.timeout, self.retries), urls, self.model)
            batches, start, batch_size = list[NDArray[np.float32]](), 0, self.batch_size
            while start < len(texts):
                # The first request has one text. Once it succeeds, a rejection is not due to the model or the URL.
                batch = texts[start : start + batch_size] if start else texts[:1]
                if (vectors := session.encode_batch(batch)) is None:
                    batch_size = len(batch) // 2
                    continue
                batches.append(vectors)
                start += len(batch)
                progress_bar.update(len(batch))
        return np.concatenate(batches) if batches else np.empty((0, 0), np.float32)


class _Session:
    """The state of one call: which of the candidate URLs exists, and whether the service accepts base64."""

    def __init__(self, transport: Transport, urls: list[httpx.URL], model: str) -> None:
        self._transport, self._urls = transport, urls
        self._fields = {"model": model, "encoding_format": "base64"}
        self._validator = BatchValidator(model, ServerError)

    def encode_batch(self, texts: list[str]) -> NDArray[np.float32] | None:
        """Return the vectors of `texts`, or None if the service rejects them and a smaller batch may succeed."""
        failures = []
        for url in self._urls:
            response = self._post_texts(url, texts)
            if httpx.codes.is_success(response.status):
                self._urls = [url]
                return self._validator.convert_batch(texts, self._parse_embeddings(url, response, len(texts)))
            if response.status in _INVALID_REQUEST_STATUSES and len(texts) > 1:
                return None
            failures.append(self._transport.describe_response(url, response))
            if response.status in _INVALID_REQUEST_STATUSES:
                raise ServerError(
                    f"{failures[-1]} The model was {self._fields['model']!r}, the text {texts[0][:60]!r}."
                )
            if response.status not in _UNKNOWN_PATH_STATUSES:
                raise ServerError(failures[-1])
        raise ServerError(f"{' '.join(failures)} Check the URL, and the model name {self._fields['model']!r}.")

    def _post_texts(self, url: httpx.URL, texts: list[str]) -> ServiceResponse:
        response = self._transport.post_json(url, {**self._fields, "input": texts})
        rejects_base64 = response.status in _INVALID_REQUEST_STATUSES and re.search(rb"base64|encoding", response.body)
        if rejects_base64 and self._fields.pop("encoding_format", None):
            return self._post_texts(url, texts)
        return response

    def _parse_embeddings(self, url: httpx.URL, response: ServiceResponse, text_count: int) -> list[object]:
        """Return each item's floats, in the order of `index`. If no item has an index, the order is the response's."""
        try:
            items: list[dict[str, Any]] = json.loads(response.body)["data"]  # orjson would not parse a NaN.
            embeddings = [_decode_embedding(item["embedding"]) for item in items]
            indices = [item.get("index") for item in items]
        except (ValueError, LookupError, TypeError, RecursionError):
            description = self._transport.describe_response(url, response)
            raise ServerError(f"{description} Expected OpenAI's embeddings format. Check the URL.") from None
        if len(items) != text_count or all(index is None for index in indices):
            return embeddings
        by_index = {index: vector for index, vector in zip(indices, embeddings, strict=True) if isinstance(index, int)}
        if by_index.keys() != set(range(text_count)):
            model = self._fields["model"]
            raise ServerError(f"{model} returned invalid indices; expected each of 0 to {text_count - 1} once.")
        return [by_index[index] for index in range(text_count)]


def _decode_embedding(value: object) -> object:
    return np.frombuffer(base64.b64decode(value, validate=True), "<f4") if isinstance(value, str) else value


def _list_candidate_urls(text: str) -> list[httpx.URL]:
    """Return the URLs that the embeddings route may have, most likely first. Errors do not quote `text`."""
    text = text.strip()
    try:
        url = httpx.URL(f"http://{text}" if _LOOPBACK_HOST.match(text) else text)
    except httpx.InvalidURL:
        raise InputError("The endpoint's URL is malformed. Expected one like https://host:8000/v1.") from None
    if url.scheme not in ("http", "https") or not url.host or not 0 <= (url.port or 0) < 1 << 16:
        raise InputError("The endpoint's URL must start with http:// or https://, followed by a valid host and port.")
    if url.userinfo:
        raise InputError(f"The endpoint's URL contains credentials. Remove them, and put the key in {KEY_VARIABLE}.")
    path = url.path.rstrip("/")
    if path.endswith("/embeddings"):
        suffixes = [""]
    elif re.search(r"/v\d+$", path):
        suffixes = ["/embeddings"]
    else:  # A path such as /v1beta/openai is usually a complete base URL, and a bare host usually is not.
        suffixes = ["/embeddings", "/v1/embeddings"] if path else ["/v1/embeddings", "/embeddings"]
    return [url.copy_with(path=path + suffix) for suffix in suffixes]
