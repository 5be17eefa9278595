"""Packs records into blocks of bounded size, which the encoder converts to word ids.

A text block has a context on each line. A token block is a flat list with END_OF_CONTEXT after each context, so its
tokens may contain spaces and line breaks. A context may continue in the next block.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from pathlib import Path
from typing import Any, TypeVar, cast

import regex

from firth.text.sentence_splitter import insert_sentence_breaks
from firth_store.errors import InputError
from firth_store.formats import chunked
from firth_store.formats.chunked import ChunkedText, TextBuffer, iterate_batches, iterate_chunks
from firth_trainer.corpus.interner import END_OF_CONTEXT

Block = str | list[str]
BlockT = TypeVar("BlockT", bound=Block)

BLOCK_CHARACTERS = 1 << 20
MAX_UNBROKEN_CHARACTERS = 64 << 20
_BLOCK_TOKENS = 1 << 16
_LAST_SEPARATOR = regex.compile(r"(?r)[\s,;!?。，、；！？]")
_LAST_NON_WORD = regex.compile(r"(?r)[^\w'’·]")


def pack_blocks(source: Path | str, contents: Iterable[Block], joins_lines: bool) -> Iterator[Block]:
    """Yield the texts and token lists in `contents` as blocks. Each of them ends a context.

    Args:
        source: The origin of the contents, for error messages.
        contents: Texts and token lists, in any mixture.
        joins_lines: If true, line breaks inside a text become spaces, so that the text is one context.
    """
    groups: Iterator[tuple[type, Iterator[Any]]] = groupby(contents, type)
    for content_type, group in groups:
        if issubclass(content_type, list):
            yield from _pack_tokens(group)
        elif content_type is ChunkedText:
            for text in group:
                yield from split_text(source, map(_remove_invalid, iterate_chunks(text)), joins_lines)
        else:
            yield from split_text(source, _pack_texts(group, joins_lines), joins_lines=False, is_terminated=True)


def split_text(
    source: Path | str, chunks: Iterable[str], joins_lines: bool, is_terminated: bool = False
) -> Iterator[str]:
    """Divide one text into blocks that end with whitespace.

    Args:
        source: The origin of the text, for error messages.
        chunks: Consecutive parts of the text.
        joins_lines: If true, line breaks become spaces.
        is_terminated: Whether the text already ends with a line break. If not, one is appended.

    Raises:
        InputError: The text has more than MAX_UNBROKEN_CHARACTERS without whitespace.
    """
    if joins_lines:
        chunks = (chunk.replace("\n", " ") for chunk in chunks)
    unbroken = TextBuffer()  # the characters since the last whitespace
    for chunk in chain(chunks, "" if is_terminated else "\n"):
        end = chunk.rfind("\n") + 1 or max(map(chunk.rfind, " \t")) + 1
        if end and unbroken.character_count <= chunked.CHUNK_CHARACTERS:
            yield "".join([*unbroken, chunk[:end]])
        elif end:
            yield from _split_unbroken(chain(unbroken, [chunk[:end]]))
        if end:
            unbroken = TextBuffer()
        unbroken.append(chunk[end:])
        if unbroken.character_count > MAX_UNBROKEN_CHARACTERS:
            raise InputError(
                f"{source} has over {MAX_UNBROKEN_CHARACTERS:,} characters without a space or a line break. "
                "If it is text, break it into lines."
            )


def merge_small_blocks(blocks: Iterable[Block]) -> Iterator[Block]:
    """Join adjacent text blocks, so that a directory of small files does not pay the encoder's overhead for each."""
    pending, size = list[str](), 0
    for block in blocks:
        if isinstance(block, str):
            pending.append(block)
            size += len(block)
        if pending and (isinstance(block, list) or size >= BLOCK_CHARACTERS // 4):
            yield "".join(pending)
            pending, size = [], 0
        if isinstance(block, list):
            yield block
    if pending:
        yield "".join(pending)


def split_sentences(blocks: Iterable[BlockT]) -> Iterator[BlockT]:
    """Put each sentence of the text blocks on its own line. A block's last sentence moves to the next block."""
    unfinished = ""
    for block in blocks:
        if isinstance(block, list):
            yield block
            continue
        text = insert_sentence_breaks(unfinished + block)
        end = text.rfind("\n") + 1 or len(text)
        unfinished = text[end:]
        yield cast(BlockT, text[:end])


def _split_unbroken(chunks: Iterable[str]) -> Iterator[str]:
    """Insert a space after each chunk's last punctuation, since the tokenizer's memory grows with a piece's length."""
    remainder = ""
    for chunk in chunks:
        text = remainder + chunk
        boundary = _LAST_SEPARATOR.search(text) or _LAST_NON_WORD.search(text)
        end = boundary.end() if boundary else len(text) if len(text) > chunked.CHUNK_CHARACTERS else 0
        if end:
            yield text[:end] if text[end - 1].isspace() else f"{text[:end]} "
        remainder = text[end:]


def _pack_texts(texts: Iterable[str], joins_lines: bool) -> Iterator[str]:
    pending, size = [], 0
    for text in texts:
        pending.append(text.replace("\n", " ") if joins_lines else text)
        size += len(text) + 1
        if size >= BLOCK_CHARACTERS:
            yield _remove_invalid("\n".join([*pending, ""]))
            pending, size = [], 0
    yield _remove_invalid("\n".join([*pending, ""]))


def _remove_invalid(text: str) -> str:
    """Replace NUL with a space, and remove lone surrogates. JSON can encode both, and scraped text contains both."""
    text = text.replace("\0", " ")
    try:
        text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="ignore").decode()
    return text


def _pack_tokens(token_lists: Iterable[list[str]]) -> Iterator[list[str]]:
    block: list[str] = []
    for tokens in token_lists:
        for batch in iterate_batches(tokens):
            if len(block) >= _BLOCK_TOKENS:
                yield block
                block = []
            block += batch
        block.append(END_OF_CONTEXT)
    yield block
