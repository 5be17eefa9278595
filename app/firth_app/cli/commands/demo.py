"""The `demo` command."""

import subprocess
import sys
from contextlib import suppress

import click

from firth.catalog.descriptions import format_shape
from firth_app.cli.commands import serve
from firth_app.cli.commands.train import require_training_extra
from firth_app.cli.options import store_option
from firth_store.store import Store
from firth_trainer.demo import DEMO_NAMES, create_demo_model


@click.command("demo")
@click.option("--serve/--no-serve", "should_serve", default=True, help="Serve the models afterwards.  [default: serve]")
@serve.host_option
@serve.port_option
@serve.allowed_host_option
@store_option
def run_demo(should_serve: bool, host: str, port: int, allowed_hosts: tuple[str, ...], store: Store) -> None:
    """Train models on the US State of the Union addresses, and serve them.

    sotu covers every year since 1790, sotu-early ends in 1900, and sotu-late starts in 1946. sotu-debiased is
    sotu after hard debiasing. sotu-ppmi, sotu-lsa, sotu-ngram and sotu-brown use other algorithms.
    sotu-paragraphs is a searchable collection of the paragraphs, encoded by sotu.
    Models that are already in the store are reused.
    """
    # Both precede training, so that a port in use or an invalid setting fails immediately.
    listener = serve.create_listener(host, port) if should_serve else None
    settings = serve.load_server_settings(host, allowed_hosts) if should_serve else None
    missing_names = [name for name in DEMO_NAMES if not store.list_versions(name)]
    if not missing_names:
        click.echo(f"Reusing {', '.join(DEMO_NAMES)}.", err=True)
    elif should_serve:
        # Train in a child process, so that the server process never loads numba or torch.
        command = [sys.executable, "-P", "-m", "firth", "demo", "--no-serve", "--store", str(store.root)]
        with subprocess.Popen(command) as child, suppress(KeyboardInterrupt):  # The child reports SIGINT itself.
            child.wait()
        if child.returncode:
            sys.exit(1)
    else:
        require_training_extra("sotu")
        for name in missing_names:
            model = create_demo_model(name, store)
            click.echo(f"Published {model.ref}: {format_shape(len(model), model.dim)}")
    if listener and settings:
        serve.start_server(store, listener, settings, 1, "/v1/models/sotu/neighbours?word=railroad&k=3")
