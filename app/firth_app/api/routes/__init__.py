"""The HTTP routes. Those for queries are built from `firth.queries.registry`."""
