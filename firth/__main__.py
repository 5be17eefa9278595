"""Entry point of `python -m firth`."""

from runpy import run_module

if __name__ == "__main__":
    run_module("firth_app.cli", run_name="__main__")
