"""Requests and response parsers for tests of the server."""

from prometheus_client.parser import text_string_to_metric_families

KING_URL = "/v1/models/royal/vector?word=king"
WEAT_BODY = {"x": ["king", "man"], "y": ["queen", "woman"], "a": ["man"], "b": ["woman"]}


def make_auth_header(key):
    return {"authorization": f"Bearer {key}"}


def parse_metrics(text):
    """Return all samples in a response from `/metrics`."""
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]
