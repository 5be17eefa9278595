"""Parsing of host names, for the Host header and for FIRTH_ALLOWED_HOSTS."""

import re
from contextlib import suppress
from ipaddress import IPv6Address

MAX_HOST_LENGTH = 260  # a DNS name with its trailing dot and a port

_HOST_AND_PORT = re.compile(r"(?:\[(?P<address>[^\]]+)\]|(?P<name>[a-z0-9_-]+(?:\.[a-z0-9_-]+)*)\.?)(?::[0-9]{0,5})?")


def normalise_host(text: str) -> str | None:
    """Return the lowercase name or the canonical IP address in `text`, or None if it is not HOST[:PORT].

    `Example.COM.:8000` -> `example.com`; `[0:0::1]:8000` and `::1` -> `::1`; `[::ffff:7f00:1]` -> `127.0.0.1`
    """
    match = _HOST_AND_PORT.fullmatch(text.lower())
    if match and match["name"]:
        return match["name"]
    with suppress(ValueError):
        address = IPv6Address(match["address"] if match else text)
        return None if address.scope_id else str(address.ipv4_mapped or address)
    return None


def parse_host_pattern(text: str) -> str:
    """Normalise a host name, an IP address, `*.DOMAIN` or `*`. Raises ValueError for anything else."""
    if text == "*":
        return text
    prefix = "*." if text.startswith("*.") else ""
    with suppress(UnicodeError):
        if name := normalise_host(text.removeprefix(prefix).encode("idna").decode()):
            return prefix + name
    raise ValueError(
        f"found {text!r}, expected a host name without a scheme or path, such as api.example.com, *.example.com or *"
    )
