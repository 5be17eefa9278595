"""The HTTP server, the explorer and the `firth` command."""
