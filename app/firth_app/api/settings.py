"""The server's settings, which are read from FIRTH_* environment variables."""

import os
import re
from difflib import get_close_matches
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, TypeVar

from pydantic import AfterValidator, AliasChoices, BeforeValidator, ByteSize, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from firth.utils.progress import log_warning
from firth.utils.resources import get_memory_limit
from firth_app.api.host_names import parse_host_pattern
from firth_store.errors import InputError
from firth_store.refs import parse_ref

_PREFIX = "FIRTH_"
_KEY_VARIABLES = AliasChoices("FIRTH_API_KEYS", "FIRTH_API_KEY")
_PERIOD_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400}
_RATE = re.compile(rf"([1-9]\d{{0,8}})(?: */ *({'|'.join(_PERIOD_SECONDS)}))?", re.ASCII)
_KEY = re.compile(r"[A-Za-z0-9._~+/=-]+")  # the characters of a bearer token (RFC 6750)
_DEFAULT_PORT = re.compile(r"^(https://.*):443$|^(http://.*):80$")
_SIZE = re.compile(r"\d+(\.\d+)? *([kmgt]i?b?|b)?", re.ASCII | re.IGNORECASE)
# FIRTH_* variables for training, audits and Docker Compose, and those that Kubernetes defines for a service.
_NON_SETTINGS = re.compile(r"corpus|remote|endpoint_api_key|rank_timeout|(.*_)?(port|service)(_.*)?")
_TYPO_PATTERNS = {  # An unknown variable that matches a pattern was probably meant to be that setting.
    "api_keys": "key|token|secret|auth|passw",
    "cors_origins": "cors|origin",
    "rate_limit": "rate",
    "allowed_hosts": "hosts",
}
_ORIGIN = re.compile(r"\*|[a-z][a-z0-9+.-]*://[^/\s*]+")


class RequestRate(NamedTuple):
    """A number of requests per second, minute, hour or day."""

    requests: int
    period: str

    @property
    def seconds(self) -> int:
        """The length of the period."""
        return _PERIOD_SECONDS[self.period]


def _split_list(value: object) -> object:
    """Split a string of items that are separated by commas or line breaks, or written as a JSON list."""
    if not isinstance(value, str):
        return value
    json_list = re.fullmatch(r"\s*\[(?![0-9A-Fa-f.]*:[0-9A-Fa-f:.]*\])(.*)\]\s*", value, re.DOTALL)  # not [::1]
    parts = re.split("[,\n]", json_list[1] if json_list else value.strip())
    return [item for part in parts if (item := part.strip(" \t\r\"'"))]


def _check_keys(keys: list[SecretStr]) -> list[SecretStr]:
    if not keys:  # The usual cause is a secret that failed to load, which must not disable authentication.
        raise ValueError("is set but empty. Give one or more keys, or unset it to serve without keys")
    if not all(_KEY.fullmatch(key.get_secret_value()) for key in keys):
        raise ValueError("expected comma-separated keys of only ASCII letters, digits and ._~+/=-, with no space")
    return keys


def _parse_origin(text: str) -> str:
    """Normalise an origin as browsers do: lower case, with no default port or trailing slash."""
    if not _ORIGIN.fullmatch(origin := _DEFAULT_PORT.sub(r"\1\2", text.lower().removesuffix("/"))):
        raise ValueError(f"found {origin!r}, expected an origin such as https://app.example.com, or *")
    return origin


def _parse_rate(text: object) -> RequestRate | None:
    if text in (None, "", "0"):
        return None
    if not (match := _RATE.fullmatch(str(text).strip().lower())):
        raise ValueError(f"found {text!r}, expected a rate such as 100/second, 100/minute, 100/hour or 100/day")
    return RequestRate(int(match[1]), match[2] or "second")


def _normalise_size(size: object) -> object:
    """Validate a size, and append the unit to forms such as 4Gi, which pydantic does not accept."""
    if isinstance(size, str) and not _SIZE.fullmatch(size.strip()):  # pydantic would read 1,024MB as one byte.
        raise ValueError(f"found {size!r}, expected a size such as 500MB or 4.5GiB")
    return f"{size}b" if str(size)[-1:].lower() in "kmgti" else size


def _parse_network(text: str) -> str:
    return text if text == "*" else str(ip_network(text))


def _check_ref(ref: str) -> str:
    try:
        parse_ref(ref)
    except InputError as error:
        raise ValueError(str(error).rstrip(".")) from error
    return ref


_ItemT = TypeVar("_ItemT")
_List = Annotated[list[_ItemT], NoDecode, BeforeValidator(_split_list)]
_KeyList = Annotated[_List[SecretStr], AfterValidator(_check_keys)]
_Size = Annotated[ByteSize, Field(gt=0), BeforeValidator(_normalise_size)]


class ServerSettings(BaseSettings):
    """The server's settings. `max_requests` is read from FIRTH_MAX_REQUESTS, and so on. See docs/operations.md."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, validate_by_name=True, frozen=True)

    api_keys: Annotated[_KeyList | None, NoDecode] = Field(default=None, validation_alias=_KEY_VARIABLES)
    allowed_hosts: _List[Annotated[str, AfterValidator(parse_host_pattern)]] = []
    cors_origins: _List[Annotated[str, AfterValidator(_parse_origin)]] = []
    rate_limit: Annotated[RequestRate | None, NoDecode, BeforeValidator(_parse_rate)] = None
    trusted_proxies: _List[Annotated[str, AfterValidator(_parse_network)]] = []
    required_models: _List[Annotated[str, AfterValidator(_check_ref)]] = []
    max_requests: int = Field(default=512, ge=1)
    max_wait_seconds: float = Field(default=5, gt=0, le=3_600)
    max_open_models: int = Field(default=32, ge=1)
    max_open_size: _Size = Field(default_factory=lambda: ByteSize(get_memory_limit() // 2))
    cache_seconds: int = Field(default=86_400, ge=0)
    drain_seconds: int = Field(default=0, ge=0, le=3_600)
    shutdown_seconds: int = Field(default=25, ge=1)
    log_level: Annotated[Literal["info", "warning"], BeforeValidator(str.lower)] = "info"
    # Internal: `run_server` passes these two to its workers.
    workers_directory: Path | None = None  # for the files that workers share; None with a single worker
    bind_host: str | None = None


def load_settings() -> ServerSettings:
    """Read the settings from the environment.

    Raises:
        InputError: A value is invalid, or a variable looks like a misspelt setting. Ignoring a misspelt name could
            silently disable authentication or a limit.
    """
    known_names = [*ServerSettings.model_fields, "api_key", "store", "workers"]
    variables = {name[len(_PREFIX) :].lower(): name for name in os.environ if name.upper().startswith(_PREFIX)}
    for name, variable in variables.items():
        if name in known_names or _NON_SETTINGS.fullmatch(name):
            continue
        suggestions = [setting for setting, pattern in _TYPO_PATTERNS.items() if re.search(pattern, name)]
        suggestions += get_close_matches(name, known_names, 1, 0.7)
        if suggestions:
            raise InputError(f"{variable} is not a setting. Did you mean {_PREFIX}{suggestions[0].upper()}?")
        log_warning(f"Warning: {variable} is not a setting, and is ignored.")
    if {"api_key", "api_keys"} <= variables.keys():
        raise InputError("Both FIRTH_API_KEY and FIRTH_API_KEYS are set. Put every key in FIRTH_API_KEYS.")
    try:
        return ServerSettings()
    except ValidationError as error:  # pydantic's message includes the input, which may be an API key.
        first_error = error.errors()[0]
        name = str(first_error["loc"][0]).upper().removeprefix(_PREFIX)
        raise InputError(f"{_PREFIX}{name}: {first_error['msg'].removeprefix('Value error, ')}.") from None
