"""The `remove`, `prune` and `unalias` commands."""

from collections.abc import Callable
from typing import Any

import click

import firth
from firth.operations.deletion import DEFAULT_KEEP, RemovalResult
from firth_app.cli.options import POSITIVE, store_command
from firth_app.cli.output import print_response
from firth_store.refs import DEFAULT_ALIAS
from firth_store.store import Store

_yes_option = click.option("-y", "--yes", is_flag=True, help="Do not prompt for confirmation.")
_dry_run_option = click.option("--dry-run", is_flag=True, help="Print what would be deleted, and delete nothing.")


def _format_removal(removal: RemovalResult) -> str:
    leftovers = f"{removal.leftovers} leftover{'' if removal.leftovers == 1 else 's'} of interrupted work"
    items = [*removal.versions, leftovers] if removal.leftovers else removal.versions
    return f"{', '.join(items)} ({removal.size / 1e6:,.1f} MB)"


def _require_confirmation(prompt: str) -> None:
    try:
        if not click.confirm(prompt, err=True):
            raise click.ClickException("Nothing was deleted.")
    except click.Abort:
        raise click.ClickException("No confirmation, so nothing was deleted. In a script, add --yes.") from None


def _run_removal(remove: Callable[..., RemovalResult], *names: str, yes: bool, dry_run: bool, **options: Any) -> None:
    def approve_plan(plan: RemovalResult) -> bool:
        if not (yes or dry_run) and (plan.versions or plan.leftovers):
            _require_confirmation(f"Delete {_format_removal(plan)} permanently?")
        return not dry_run

    removal = remove(*names, approve=approve_plan, **options)
    text = f"{'Deleted' if removal.deleted else 'Would delete'} {_format_removal(removal)}"
    print_response(removal, text if removal.versions or removal.leftovers else "Nothing to delete.")


@store_command("remove")
@click.argument("refs", nargs=-1, required=True, metavar="REF...")
@click.option("--all", "all_versions", is_flag=True, help="Treat each REF as a name, and delete all its versions.")
@_yes_option
@_dry_run_option
def remove_versions(refs: tuple[str, ...], store: Store, **options: Any) -> None:
    """Delete versions, after confirmation.

    A version that has an alias cannot be deleted. Running servers finish their in-flight requests. Version numbers
    are never reused.
    """
    _run_removal(firth.remove, *refs, store=store.root, **options)


@store_command("prune")
@click.argument("names", nargs=-1, metavar="[NAME]...")
@click.option("--keep", default=DEFAULT_KEEP, type=POSITIVE, show_default=True, help="Newest versions kept per name.")
@click.option("--interrupted-runs", is_flag=True, help="Also delete all checkpoints that --resume could continue.")
@_yes_option
@_dry_run_option
def prune_store(names: tuple[str, ...], store: Store, **options: Any) -> None:
    """Delete old versions and orphaned temporary files, after confirmation.

    Versions that have an alias are kept. So are the parents of debiased versions, which audits need.
    """
    _run_removal(firth.prune, *names, store=store.root, **options)


@store_command("unalias")
@click.argument("ref", metavar="NAME@ALIAS")
@_yes_option
def remove_alias(ref: str, yes: bool, store: Store) -> None:
    """Delete an alias, after confirmation. Its version is kept."""
    name, _, alias = ref.partition("@")
    if not yes and alias in store.list_aliases(name):
        effect = f", and let plain {name} mean its latest version" if alias == DEFAULT_ALIAS else ""
        _require_confirmation(f"Drop {ref}{effect}?")
    result = firth.unalias(ref, store.root)
    print_response(result, f"Dropped {ref}" + (f". Plain {name} means {result.model}" if result.model else ""))
