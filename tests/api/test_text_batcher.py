"""Small requests that arrive together are encoded in one call, and do not affect each other."""

import asyncio

import numpy as np

import firth
from firth.core.text_encoding import encode_texts
from firth_app.api.text_batcher import TextBatcher


def test_batched_requests_get_their_own_results_and_errors(royal_model, monkeypatch):
    embeddings, batches = royal_model.embeddings, []

    def record_and_encode(embeddings, texts, *arguments, **options):
        batches.append(texts)
        if "invalid" in texts:
            raise firth.InputError("The text is invalid.")
        return encode_texts(embeddings, texts, *arguments, **options)

    async def encode_concurrently(requests):
        batcher = TextBatcher()
        return await asyncio.gather(
            *(batcher.encode(embeddings, *request) for request in requests), return_exceptions=True
        )

    monkeypatch.setattr("firth_app.api.text_batcher.encode_texts", record_and_encode)
    requests = [(["the king"], None), (["man apple"], "sif"), (["zzz", "queen man woman"], None)]
    for request, result in zip(requests, asyncio.run(encode_concurrently(requests)), strict=True):
        expected = encode_texts(embeddings, *request, with_details=True)
        np.testing.assert_array_equal(result.vectors, expected.vectors)
        assert result[1:] == expected[1:]
    assert batches == [["the king", "zzz", "queen man woman"], ["man apple"]]

    error, result = asyncio.run(encode_concurrently([(["invalid"], None), (["apple"], None)]))
    assert isinstance(error, firth.InputError)
    assert result.vectors.tolist() == [[0, 0, 1]]
