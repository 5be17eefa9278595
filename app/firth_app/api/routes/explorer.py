"""Routes that serve the explorer's static files. The page itself uses only the public API."""

from pathlib import Path

from fastapi import FastAPI
from starlette.responses import FileResponse, Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from firth_app.api.paths import EXPLORER_ASSETS_PATH
from firth_app.api.request_context import get_request_context

_EXPLORER_DIRECTORY = Path(__file__).parents[2] / "explorer"
# Trusted Types make the browser reject any string that is assigned as markup.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class _ExplorerFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        # Browsers must revalidate, so that they load the new files immediately after an upgrade.
        get_request_context(scope).cache_headers = [(b"cache-control", b"no-cache")]
        response = await super().get_response(path, scope)
        response.headers.update(_HEADERS)
        return response


def add_explorer_routes(app: FastAPI) -> None:
    """Serve the explorer's page at `/`, and its assets under `EXPLORER_ASSETS_PATH`."""

    @app.api_route("/", methods=["GET", "HEAD"], include_in_schema=False)
    async def get_explorer_page() -> Response:
        return FileResponse(_EXPLORER_DIRECTORY / "index.html", headers=_HEADERS)

    app.mount(EXPLORER_ASSETS_PATH, _ExplorerFiles(directory=_EXPLORER_DIRECTORY / "static"))
