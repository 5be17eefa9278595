"""/v1/embeddings returns a flagged zero vector for a text that has no vector, and does not fail the batch."""

import base64
import shutil

import numpy as np
import pytest

import firth
from tests.support.algorithm_store import ALGORITHM_STORE, SAMPLE_TEXT
from tests.support.problems import assert_problem


def request_embeddings(client, model, texts, **options):
    response = client.post("/v1/embeddings", json={"model": model, "input": texts, **options})
    assert response.status_code == 200, response.text
    items = response.json()["data"]
    for item in items if options.get("encoding_format") == "base64" else ():
        item["embedding"] = np.frombuffer(base64.b64decode(item["embedding"]), "<f4").tolist()
    return items


@pytest.mark.parametrize("encoding_format", ["float", "base64"])
@pytest.mark.parametrize("weighting", ["mean", "sif"])
def test_texts_without_a_vector_do_not_fail_the_batch(client, encoding_format, weighting):
    vectors = {"up": [0, 2, 0], "down": [0, -2, 0], "cat": [3, 0, 4], "dog": [1, 0, -1], "pad": [0, 0, 0]}
    tokenizer = firth.Tokenizer(stop_words=("the", "of"))
    firth.publish("m", list(vectors), list(vectors.values()), counts=[5] * 5, tokenizer=tokenizer)
    texts = ["---", "🙂", "", " \n", "the of", "up down", "pad", "zzz"]
    options = {"encoding_format": encoding_format, "weighting": weighting}
    first, *items, last = request_embeddings(client, "m", ["cat", *texts, "cat"], **options)
    assert [(item["embedding"], item["zero_vector"]) for item in items] == [([0, 0, 0], True)] * len(texts)
    assert items[-1]["unknown"] == ["zzz"]
    assert first == request_embeddings(client, "m", "cat", **options)[0]
    assert last == first | {"index": len(texts) + 1}
    assert first["zero_vector"] is False
    assert np.linalg.norm(first["embedding"]) == pytest.approx(1)
    for text in filter(str.strip, texts):
        assert_problem(client.post("/v1/models/m/text/vector", json={"text": text}), 422, "unknown_text")


@pytest.mark.slow
def test_every_kind_of_model_returns_a_zero_vector_of_its_text_dimension(client, store):
    shutil.copytree(ALGORITHM_STORE, store.root, dirs_exist_ok=True)
    names = [model.id for model in firth.models().data if "texts" in model.abilities]
    assert len(names) > 5
    for name in names:
        known, *items = request_embeddings(client, name, [SAMPLE_TEXT, "---", ""])
        assert np.linalg.norm(known["embedding"]) == pytest.approx(1), name
        assert [item["embedding"] for item in items] == [[0] * len(known["embedding"])] * 2, name
