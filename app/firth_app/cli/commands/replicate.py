"""The `push` and `pull` commands."""

import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import click

import firth
from firth.operations.replication.plan import ReplicationResult
from firth_app.cli.options import POSITIVE, store_command
from firth_app.cli.output import format_note, is_json_output, print_notes, print_response
from firth_store.store import Store

_POLL_SECONDS = click.FloatRange(0.1, 86_400)


def _check_refs(_context: click.Context, _parameter: click.Parameter, refs: tuple[str, ...]) -> tuple[str, ...]:
    if any("/" in ref for ref in refs):
        raise click.UsageError("The URL comes first, and then any REFs.")
    return refs


_refs_argument = click.argument("refs", nargs=-1, callback=_check_refs, metavar="[REF]...")
_newest_option = click.option("--newest", type=POSITIVE, help="Copy this many versions per name, plus aliased ones.")


def _format_changes(result: ReplicationResult, verb: str) -> list[str]:
    alias_changes = (f"{alias} now means {version}" for alias, version in result.aliases.items())
    return [*(f"{verb} {version}" for version in result.copied), *alias_changes]


def _print_result(result: ReplicationResult, verb: str) -> None:
    unchanged = [f"Already there: {', '.join(result.unchanged)}"] if result.unchanged else []
    print_response(result, "\n".join(_format_changes(result, verb) + unchanged) or "Nothing was copied.")
    if result.failed:
        raise click.ClickException("\n".join(map(format_note, dict.fromkeys(result.failed.values()))))


def _print_changes(results: Iterator[ReplicationResult]) -> None:
    """Print the result of each poll that changed something. A persistent failure is printed once."""
    previous_failures: set[str] = set()
    for result in results:
        changes, failures = _format_changes(result, "Pulled"), set(result.failed.values())
        if changes or (is_json_output() and failures != previous_failures):
            click.echo(result.model_dump_json() if is_json_output() else "\n".join(changes))
        print_notes(f"Error: {failure} Still following." for failure in sorted(failures - previous_failures))
        previous_failures = failures


@store_command("push")
@click.argument("url")
@_refs_argument
@_newest_option
@click.option("--repair", is_flag=True, help="Verify the remote versions, and upload damaged files again.")
def push_versions(url: str, refs: tuple[str, ...], store: Store, **options: Any) -> None:
    """Copy versions to object storage, such as s3://bucket/firth, or to a directory.

    A plain NAME selects all its versions and aliases. Without a REF, the whole store is copied. Every file is read
    back and verified. A different version with the same number is never overwritten.
    """
    _print_result(firth.push(url, *refs, store=store.root, **options), "Pushed")


@store_command("pull")
@click.argument("url")
@_refs_argument
@_newest_option
@click.option("--follow", is_flag=True, help="Keep polling, so that this store is a replica.")
@click.option("--every", default=5.0, type=_POLL_SECONDS, show_default=True, help="Polling interval in seconds.")
@click.option("--repair", is_flag=True, help="Verify the local versions, and download damaged ones again.")
@click.option(
    "--trust-index",
    is_flag=True,
    help="Copy the index instead of building it. Anyone with write access to URL could then run code in your servers.",
)
def pull_versions(url: str, refs: tuple[str, ...], follow: bool, every: float, store: Store, **options: Any) -> None:
    """Copy pushed versions into the store.

    A plain NAME selects all its versions and aliases. Without a REF, everything at URL is copied. Every checksum is
    verified. A different version with the same number is never overwritten.
    """
    if follow:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with suppress(KeyboardInterrupt):
            _print_changes(firth.follow(url, *refs, every=every, store=store.root, **options))
    else:
        _print_result(firth.pull(url, *refs, store=store.root, **options), "Pulled")
