"""Replacement of a query's handler, for tests of the code around it."""

from dataclasses import replace

from firth.queries import registry


def patch_handler(monkeypatch, request_type, handler):
    """Make the query that takes `request_type` call `handler` until the test ends."""
    monkeypatch.setitem(registry._SPECS, request_type, replace(registry.get_spec(request_type), handler=handler))
