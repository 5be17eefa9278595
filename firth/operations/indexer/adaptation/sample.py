"""A bounded random sample of a stream's distinct texts."""

from collections.abc import Iterable
from hashlib import blake2b


class TextSample:
    """Keeps the `size` distinct texts with the lowest hashes, so the sample is independent of the input's order."""

    def __init__(self, size: int, seed: int) -> None:
        self._size, self._salt = size, seed.to_bytes(8)
        self._texts: dict[bytes, str] = {}
        self._max_hash = b"\xff" * 8

    def add_texts(self, texts: Iterable[str]) -> None:
        for text in texts:
            if (text_hash := blake2b(text.encode(), digest_size=8, salt=self._salt).digest()) <= self._max_hash:
                self._texts[text_hash] = text
                if len(self._texts) >= 2 * self._size:
                    self._texts = dict(sorted(self._texts.items())[: self._size])
                    self._max_hash = max(self._texts)

    def list_texts(self) -> list[str]:
        """Return the sample, in the order of its hashes."""
        return [text for _, text in sorted(self._texts.items())[: self._size]]
