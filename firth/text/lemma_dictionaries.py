"""simplemma's dictionaries in compressed form, for the languages that queries name.

As a Python dict, one dictionary takes up to 500 MB. Compressed, all of them fit in memory together, so each is
loaded at most once and none is evicted.
"""

import threading
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice

from simplemma import Lemmatizer
from simplemma.strategies import DefaultStrategy
from simplemma.strategies.dictionaries import DictionaryFactory, dictionary_factory, frontcode

from firth.text.morphology import LOADED_DICTIONARIES, LemmaDictionary

_RECORDS_PER_BLOCK = 32
_BLOCKS_PER_PAGE = 16
_MAX_CACHED_LENGTH = 64  # characters
_LOAD_LOCK = threading.Lock()  # Loading holds a whole decompressed stream, so only one language loads at a time.


class CompressedDictionary(dictionary_factory.DecodedStrMapping, LemmaDictionary):
    """simplemma's front-coded stream of sorted records, split into blocks and compressed in pages.

    A page is: the first key of each block; the value of each of those keys; the length of each block (each list
    on one line, separated by tabs); and then each block's other records.
    """

    def __init__(self, language: str) -> None:
        self._language, stream = language, dictionary_factory._read_decompressed(language)
        self._is_reversed, self._record_count, offset = frontcode._read_header(stream)
        self._first_keys: list[bytes] = []
        self._pages: list[bytes] = []
        blocks = _split_blocks(stream, offset)
        while page := list(islice(blocks, _BLOCKS_PER_PAGE)):
            keys, values, bodies = zip(*page, strict=True)
            lengths = [b"%d" % len(body) for body in bodies]
            header = b"".join(b"\t".join(fields) + b"\n" for fields in (keys, values, lengths))
            self._first_keys.append(keys[0])
            self._pages.append(zlib.compress(header + b"".join(bodies)))  # This also releases the GIL, once a page.

    def __len__(self) -> int:
        return self._record_count

    def __iter__(self) -> Iterator[str]:
        for page_index in range(len(self._pages)):
            keys, values, lengths, body = self._read_page(page_index)
            for block_index in range(len(keys)):
                for key, _ in _iterate_block(keys, values, lengths, body, block_index):
                    yield self._orient(key).decode()

    def lemmatise_word(self, word: str) -> str:
        return lemmatise_word(word, self._language)

    def _lookup(self, key: str) -> str | None:
        target = self._orient(key.encode())
        if (page_index := bisect_right(self._first_keys, target) - 1) < 0:
            return None
        keys, values, lengths, body = self._read_page(page_index)
        for stored_key, value in _iterate_block(keys, values, lengths, body, bisect_right(keys, target) - 1):
            if stored_key >= target:
                return self._orient(value).decode() if stored_key == target else None
        return None

    def _read_page(self, page_index: int) -> tuple[list[bytes], list[bytes], list[bytes], bytes]:
        keys, values, lengths, body = zlib.decompress(self._pages[page_index]).split(b"\n", 3)
        return keys.split(b"\t"), values.split(b"\t"), lengths.split(b"\t"), body

    def _orient(self, text: bytes) -> bytes:
        return text[::-1] if self._is_reversed else text


def _split_blocks(stream: bytes, offset: int) -> Iterator[tuple[bytes, bytes, bytes]]:
    """Yield each block's first key, its value, and the encoded records that follow it."""
    records = frontcode._iter_records(stream, offset)
    first = next(records, None)
    while first:
        block = list(islice(records, _RECORDS_PER_BLOCK))
        following = block.pop() if len(block) == _RECORDS_PER_BLOCK else None
        end = following[0] if following else len(stream)
        yield first[1], first[2], stream[block[0][0] : end] if block else b""
        first = following


def _iterate_block(
    keys: list[bytes], values: list[bytes], lengths: list[bytes], body: bytes, index: int
) -> Iterator[tuple[bytes, bytes]]:
    yield keys[index], values[index]
    start = sum(map(int, lengths[:index]))
    records = body[start : start + int(lengths[index])]
    for _, key, value in frontcode._iter_records(records, 0, keys[index], values[index]):
        yield key, value


def load_dictionary(language: str) -> Mapping[str, str]:
    """Return the lemma of each word form. `language` must be one of `list_lemma_languages()`."""
    if language not in LOADED_DICTIONARIES:
        with _LOAD_LOCK:
            if language not in LOADED_DICTIONARIES:
                LOADED_DICTIONARIES[language] = CompressedDictionary(language)
    return LOADED_DICTIONARIES[language]


class _CompressedDictionaryFactory(DictionaryFactory):
    def get_dictionary(self, lang: str) -> Mapping[str, str]:
        return load_dictionary(lang)


_LEMMATIZER = Lemmatizer(0, lemmatization_strategy=DefaultStrategy(dictionary_factory=_CompressedDictionaryFactory()))
_lemmatise_cached = lru_cache(65_536)(_LEMMATIZER.lemmatize)


def lemmatise_word(word: str, language: str) -> str:
    """Return the same as `simplemma.lemmatize`, using the compressed dictionary of `language`."""
    return (_lemmatise_cached if len(word) <= _MAX_CACHED_LENGTH else _LEMMATIZER.lemmatize)(word, language)
