"""JSON requests to an embedding service, with a deadline for each attempt and the retry rules of OpenAI's clients."""

import json
import random
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx
import orjson

from firth.errors import BusyError, ServerError
from firth.operations.external.api_keys import KEY_VARIABLE, get_origin
from firth.utils.progress import log_progress

_INITIAL_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.5, 8
_MAX_RETRY_AFTER_SECONDS = 60
_MAX_REDIRECTS = 3
_MAX_RESPONSE_BYTES = 512 << 20  # 2,048 vectors of 8,192 dimensions, as indented JSON
_MAX_MESSAGE_LENGTH = 300


class ServiceResponse(NamedTuple):
    """A response whose body has been read."""

    status: int
    headers: httpx.Headers
    body: bytes
    redirect_url: httpx.URL | None


class Transport:
    """Sends requests through `client`. No error or log message contains `api_key`, or a URL's query string.

    Args:
        client: The connection pool. Closing it ends a request that has timed out.
        api_key: The bearer token, if any.
        timeout: The seconds from the start of an attempt to the last byte of its response.
        retries: The maximum number of retries of one request.
    """

    def __init__(self, client: httpx.Client, api_key: str | None, timeout: float, retries: int) -> None:
        self._client, self._api_key, self._timeout, self._retries = client, api_key, timeout, retries
        self._has_connected = False

    def post_json(self, url: httpx.URL, payload: Mapping[str, object]) -> ServiceResponse:
        """Return the first response that must not be retried, which may be a client error.

        Raises:
            BusyError: The service is still rate-limiting after the retries, or asks for a long wait.
            ServerError: The service is unreachable, timed out, kept failing or redirected to another origin.
        """
        attempt = 0
        while True:
            attempt += 1
            try:
                response = self._follow_redirects(url, payload)
            except httpx.HTTPError as error:
                failure = f"No response from {format_url(url)}: {self._sanitise(str(error) or type(error).__name__)}."
                if isinstance(error, httpx.ConnectError | httpx.ProxyError) and not self._has_connected:
                    raise ServerError(f"{failure} Check the URL, and that the service is running.") from None
                delay, is_rate_limit = None, False
            else:
                if not _is_retryable(response):
                    return response
                failure, delay = self.describe_response(url, response), _parse_retry_after(response.headers)
                is_rate_limit = response.status == httpx.codes.TOO_MANY_REQUESTS
            if delay is not None and delay > _MAX_RETRY_AFTER_SECONDS:
                raise BusyError(f"{failure} It asks for a wait of {delay:,.0f} s. Try again then.", delay)
            if attempt > self._retries:
                message = f"{failure} Stopped after attempt {attempt}. Check the service, or try again later."
                raise BusyError(message, delay or 1) if is_rate_limit else ServerError(message)
            if delay is None:  # Subtract up to 25% jitter so that clients do not retry simultaneously.
                delay = min(_INITIAL_BACKOFF_SECONDS * 2 ** (attempt - 1), _MAX_BACKOFF_SECONDS) * random.uniform(
                    0.75, 1
                )
            log_progress(f"{failure} Retrying in {delay:.1f} s.")
            time.sleep(delay)

    def describe_response(self, url: httpx.URL, response: ServiceResponse) -> str:
        """Return the status and the service's own message, as sentences."""
        summary = f"{format_url(url)} returned {response.status} {httpx.codes.get_reason_phrase(response.status)}"
        is_denied = response.status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN)
        if is_denied and self._api_key:  # The body is omitted, because some services quote a part of the key.
            return f"{summary}. Check the API key, and that it has access to the model."
        message = self._sanitise(_extract_message(response.body))
        remedy = (
            f" No key was sent: set {KEY_VARIABLE}, or name another variable in `api_key_env`." if is_denied else ""
        )
        return f"{summary.rstrip()}{f': {message!r}' if message else ''}.{remedy}"

    def _sanitise(self, text: str) -> str:
        for spelling in (self._api_key, json.dumps(self._api_key)[1:-1]) if self._api_key else ():
            text = text.replace(spelling, "[API key]")
        return " ".join(text.split())[:_MAX_MESSAGE_LENGTH]

    def _follow_redirects(self, url: httpx.URL, payload: Mapping[str, object]) -> ServiceResponse:
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._send_with_deadline(url, payload)
            if (target := response.redirect_url) is None:
                return response
            if get_origin(target) != get_origin(url):
                raise ServerError(
                    f"{format_url(url)} redirects to {self._sanitise(format_url(target))}, which is another origin, so "
                    "nothing was sent there. If you trust it, give that URL."
                )
            url = target
        raise ServerError(
            f"{self._sanitise(format_url(url))} redirects more than {_MAX_REDIRECTS} times. Check the URL."
        )

    def _send_with_deadline(self, url: httpx.URL, payload: Mapping[str, object]) -> ServiceResponse:
        """Send the request in a thread. The timeouts of httpx apply to each read, so a slow sender never hits them."""
        future = Future[ServiceResponse]()

        def send() -> None:
            try:
                future.set_result(self._send(url, payload))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=send, name="firth-endpoint", daemon=True).start()
        try:
            return future.result(self._timeout)
        except (TimeoutError, httpx.TimeoutException):
            raise ServerError(
                f"{format_url(url)} timed out: no complete response within {self._timeout:g} s. "
                "If the model is slow, raise `timeout` or lower `batch_size`."
            ) from None

    def _send(self, url: httpx.URL, payload: Mapping[str, object]) -> ServiceResponse:
        headers = {"Authorization": f"Bearer {self._api_key}"} if self._api_key else {}
        with self._client.stream("POST", url, json=payload, headers=headers, timeout=self._timeout) as response:
            self._has_connected, body = True, bytearray()
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > _MAX_RESPONSE_BYTES:
                    size = f"{_MAX_RESPONSE_BYTES >> 20} MiB"
                    raise ServerError(f"{format_url(url)} returned more than {size}. Lower `batch_size`.")
            redirect_url = response.next_request.url if response.next_request else None
            return ServiceResponse(response.status_code, response.headers, bytes(body), redirect_url)


def format_url(url: httpx.URL) -> str:
    """Format `url` without its credentials and query string, either of which may hold a secret."""
    return str(url.copy_with(userinfo=b"", query=None, fragment=None))


def _is_retryable(response: ServiceResponse) -> bool:
    if response.status < 400:
        return False
    if (override := response.headers.get("x-should-retry")) in ("true", "false"):
        return bool(override == "true")
    return response.status in (408, 409, 429) or response.status >= 500


def _parse_retry_after(headers: httpx.Headers) -> float | None:
    """Return the seconds from `retry-after-ms`, or else from `Retry-After`, which is a number or a date."""
    for name, units_per_second in (("retry-after-ms", 1_000), ("retry-after", 1)):
        with suppress(ValueError):
            if (seconds := float(headers.get(name, "")) / units_per_second) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        if (seconds := parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()) > 0:
            return seconds
    return None


def _extract_message(body: bytes) -> str:
    """Return the message of an error in the format of OpenAI, TEI, Ollama or FastAPI, or else the whole body."""
    try:
        content = orjson.loads(body)
    except orjson.JSONDecodeError:
        return body.decode(errors="replace")
    while isinstance(content, dict) and (key := next(filter(content.get, ("error", "message", "detail")), None)):
        content = content[key]
    return content if isinstance(content, str) else orjson.dumps(content).decode()
