"""Assertions on the server's error responses."""


def assert_problem(response, status, code):
    """Assert that `response` is an RFC 9457 problem document with this status and code, and return its body."""
    assert response.headers["content-type"] == "application/problem+json"
    body = response.json()
    assert (response.status_code, body["status"], body["code"]) == (status, status, code)
    return body
