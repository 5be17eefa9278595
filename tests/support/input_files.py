"""A fixture that writes input files byte for byte."""

import pytest


@pytest.fixture
def write_file(tmp_path):
    """Return a function that writes text as UTF-8, or bytes, without newline translation, and returns the path."""

    def write_content(content, name="list.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write_content
