"""The subcommands of `firth`. `firth_app.cli.main` lists them."""
