"""ETag and Cache-Control headers."""

from importlib.metadata import version
from zlib import crc32

from starlette.types import Scope

from firth_app.api.request_context import get_request_context
from firth_app.api.settings import ServerSettings

_DIGEST_CHARACTERS = 16


class NotModified(Exception):
    """The request's If-None-Match header matches the ETag. The response has status 304."""


class HttpCachePolicy:
    """Sets cache headers on responses that depend only on the URL, the version and Firth's release."""

    def __init__(self, settings: ServerSettings) -> None:
        visibility = b"private" if settings.api_keys else b"public"  # A shared cache would bypass the key check.
        self._immutable_directives = b"%b, max-age=%d, immutable" % (visibility, settings.cache_seconds)
        self._revalidate_directives = visibility + b", no-cache"
        self._vary_headers = [(b"vary", b"Origin")] if settings.cors_origins else []
        self._release_hash = crc32(version("firth").encode())

    def set_etag(self, scope: Scope, model: str, digest: str, immutable: bool = True) -> None:
        """Make the response cacheable. Call this before the query runs.

        Args:
            scope: The request's ASGI scope.
            model: The version, as NAME@NUMBER.
            digest: A hash of the data that the response depends on.
            immutable: If false, caches must revalidate the response before each use.

        Raises:
            NotModified: The client already has this response.
        """
        url_hash = crc32(scope["query_string"], crc32(scope["raw_path"], self._release_hash))
        etag, context = f'"{model}-{digest[-_DIGEST_CHARACTERS:]}-{url_hash:08x}"'.encode(), get_request_context(scope)
        directives = self._immutable_directives if immutable else self._revalidate_directives
        # The ETag is weak, because replicas can differ in a score's last digit or in an approximate search.
        context.cache_headers = [(b"etag", b"W/" + etag), (b"cache-control", directives), *self._vary_headers]
        if etag in context.headers.get(b"if-none-match", b""):
            raise NotModified
