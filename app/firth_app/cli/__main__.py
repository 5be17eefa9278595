"""Entry point of the `firth` script."""

import gc


def start() -> None:
    """Import and run the command, with the garbage collector and native thread pools configured for it."""
    # Imports allocate many objects but no garbage. Scanning them, now and at exit, costs 10% of a short command.
    gc.disable()
    from firth.utils.resources import limit_native_thread_pools
    from firth_app.cli.main import main

    gc.freeze()
    gc.enable()
    limit_native_thread_pools()
    main(prog_name="firth")


if __name__ == "__main__":
    start()
