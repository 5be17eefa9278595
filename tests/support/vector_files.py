"""A three-word vocabulary in several formats, and a fixture that imports a file."""

import struct

import numpy as np
import pytest

import firth

PET_VECTORS = {"cat": [1, 0, 0], "dog": [0.5, 0.5, 0], "fish": [0, 0, 2]}
PET_ROWS = b"cat 1 0 0\ndog 0.5 0.5 0\nfish 0 0 2\n"
PET_MATRIX = np.array(list(PET_VECTORS.values()), np.float32)


def make_word2vec_binary(row_count=3, rows=None, terminator=b"\n"):
    """Return a binary word2vec file whose header declares `row_count` rows. `rows` defaults to `PET_VECTORS`."""
    rows = rows or [(word.encode(), vector) for word, vector in PET_VECTORS.items()]
    records = (word + b" " + struct.pack("<3f", *vector) + terminator for word, vector in rows)
    return b"%d 3\n" % row_count + b"".join(records)


@pytest.fixture
def import_file(tmp_path):
    """A function that imports a file as the model "m", and returns its vectors by word and the `ImportResult`.

    It first writes `content` to `tmp_path / name`, unless `content` is None.
    """

    def import_content(content, name="vectors", **options):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        result = firth.import_vectors(tmp_path / name, "m", **options)
        model = firth.open(result.model)
        return dict(zip(model.words, model.vectors.tolist(), strict=True)), result

    return import_content
