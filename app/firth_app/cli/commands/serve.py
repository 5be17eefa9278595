"""The `serve` command, and the server start-up that `demo` shares with it."""

import socket
from collections.abc import Sequence
from ipaddress import ip_address
from typing import TYPE_CHECKING

import click

from firth import FirthError
from firth_app.cli.options import store_option
from firth_store.store import Store

if TYPE_CHECKING:
    from firth_app.api.settings import ServerSettings

host_option = click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 binds all interfaces.")
port_option = click.option(
    "--port", default=8000, type=click.IntRange(0, 65535), show_default=True, help="0 selects any free port."
)
allowed_host_option = click.option(
    "--allowed-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="Accept this Host header, in addition to FIRTH_ALLOWED_HOSTS. Repeatable.",
)


@click.command("serve")
@host_option
@port_option
@allowed_host_option
@click.option(
    "--workers",
    default=1,
    type=click.IntRange(1, 1024),
    envvar="FIRTH_WORKERS",
    help="Number of server processes.  [default: FIRTH_WORKERS, or 1]",
)
@store_option
def serve_store(host: str, port: int, allowed_hosts: tuple[str, ...], workers: int, store: Store) -> None:
    """Serve the store over HTTP.

    API keys, CORS and limits are set by environment variables, such as FIRTH_API_KEYS=KEY1,KEY2,
    FIRTH_CORS_ORIGINS=https://app.example.com and FIRTH_RATE_LIMIT=100/second. docs/operations.md lists them all.
    """
    start_server(store, create_listener(host, port), load_server_settings(host, allowed_hosts), workers)


def create_listener(host: str, port: int) -> socket.socket:
    """Bind the listening socket. This precedes the start-up message, so that the printed URL accepts connections.

    Raises:
        FirthError: `host` is empty, or the address cannot be bound.
    """
    if not host.strip():  # `socket` would bind all interfaces.
        raise FirthError("--host is empty. Use 127.0.0.1 for this machine only, or 0.0.0.0 for all interfaces.")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise FirthError(f"Cannot listen on {host}:{port}: {error.strerror}. Use another --port or --host.") from error


def load_server_settings(bind_host: str, allowed_hosts: Sequence[str]) -> "ServerSettings":
    """Return the settings from the environment, with the values of --host and --allowed-host added."""
    from firth_app.api.host_names import parse_host_pattern
    from firth_app.api.settings import load_settings

    settings = load_settings()
    try:
        patterns = [parse_host_pattern(name.strip()) for value in allowed_hosts for name in value.split(",")]
    except ValueError as error:
        raise click.BadParameter(f"{error}.", param_hint="--allowed-host") from error
    return settings.model_copy(update={"bind_host": bind_host, "allowed_hosts": settings.allowed_hosts + patterns})


def start_server(
    store: Store, listener: socket.socket, settings: "ServerSettings", workers: int, example_path: str = "/v1/models"
) -> None:
    """Print the server's URLs and a curl command for `example_path`, then serve until interrupted."""
    from firth_app.api import server

    click.get_current_context().find_root().close()  # Ends `report_to_stderr`: the server logs in JSON.
    host, port = listener.getsockname()[:2]
    if not settings.api_keys and not ip_address(host).is_loopback:
        click.echo("Warning: anyone who can reach this port can query every model. Set FIRTH_API_KEYS.", err=True)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    base_url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    header = " -H 'Authorization: Bearer KEY'" if settings.api_keys else ""
    click.echo(
        f"Serving {', '.join(store.list_names()) or 'no models yet'} from {store.root}\n"
        f"Explorer: {base_url}/\n"
        f"Swagger UI: {base_url}/docs\n"
        f"Try: curl '{base_url}{example_path}'{header}\n"
        "Ctrl-C stops the server."
    )
    server.run_server(store, settings, listener, workers)
