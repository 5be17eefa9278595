"""The `firth` command. Slow imports are local to the commands that need them, to keep start-up time low."""
