"""Selection of the environment variable whose key is sent to an embedding service."""

import os

import httpx

from firth.errors import InputError

KEY_VARIABLE = "FIRTH_ENDPOINT_API_KEY"
_OPENAI_KEY_VARIABLE = "OPENAI_API_KEY"
_OPENAI_URL = "https://api.openai.com"


def read_api_key(url: httpx.URL, variable: str | None) -> str | None:
    """Return the key for `url` from the environment variable `variable`, or by default from `KEY_VARIABLE`.

    OPENAI_API_KEY is the fallback only for the origin that OpenAI's own client would send it to. It is set on many
    machines, and auditing another service must not disclose it to that service.

    Raises:
        InputError: `variable` is unset, or the key is not valid in a header.
    """
    if variable is not None and not os.environ.get(variable, "").strip():
        # The message omits `variable`, which may be a key that was passed by mistake.
        raise InputError("The environment variable that `api_key_env` names is unset. Give its name, not the key.")
    defaults = [KEY_VARIABLE, _OPENAI_KEY_VARIABLE] if _is_openai_origin(url) else [KEY_VARIABLE]
    for name in [variable] if variable else defaults:
        if key := os.environ.get(name, "").strip():
            if not (key.isascii() and key.isprintable()):
                raise InputError(f"The key in {name} is not printable ASCII. Copy it again.")
            return key
    return None


def get_origin(url: httpx.URL) -> tuple[str, str, int | None]:
    """Return the scheme, host and port of `url`. A default port is None."""
    return url.scheme, url.host, url.port


def _is_openai_origin(url: httpx.URL) -> bool:
    try:
        return get_origin(url) == get_origin(httpx.URL(os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL))
    except httpx.InvalidURL:
        return False
