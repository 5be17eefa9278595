"""Dynamic batching of small embedding requests, which spend longer in per-call overhead than on their texts."""

import asyncio
from typing import NamedTuple

from firth.core.embeddings import Embeddings
from firth.core.requests import Weighting
from firth.core.text_encoding import EncodedTexts, encode_texts


class _QueuedRequest(NamedTuple):
    texts: list[str]
    future: asyncio.Future[EncodedTexts | None]  # None if the batch failed


class TextBatcher:
    """Encodes the requests of one event loop iteration in one call. A request is never delayed to fill a batch."""

    def __init__(self) -> None:
        self._queues: dict[tuple[Embeddings, Weighting], list[_QueuedRequest]] = {}

    async def encode(self, embeddings: Embeddings, texts: list[str], weighting: Weighting) -> EncodedTexts:
        """Return `encode_texts` with details, computed on the event loop."""
        loop = asyncio.get_running_loop()
        if (queue := self._queues.get((embeddings, weighting))) is None:
            queue = self._queues[embeddings, weighting] = []
            loop.call_soon(self._run_batch, embeddings, weighting)
        queue.append(request := _QueuedRequest(texts, loop.create_future()))
        return await request.future or encode_texts(embeddings, texts, weighting, with_details=True)

    def _run_batch(self, embeddings: Embeddings, weighting: Weighting) -> None:
        requests = [request for request in self._queues.pop((embeddings, weighting)) if not request.future.done()]
        texts = [text for request in requests for text in request.texts]
        try:
            vectors, token_counts, unknown = encode_texts(embeddings, texts, weighting, with_details=True)
        except Exception:  # Each request runs again alone, so only those that cause the error receive it.
            for request in requests:
                request.future.set_result(None)
            return
        start = 0
        for request in requests:
            stop = start + len(request.texts)
            request.future.set_result(EncodedTexts(vectors[start:stop], token_counts[start:stop], unknown[start:stop]))
            start = stop
