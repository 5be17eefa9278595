"""Divides a corpus among ranks, and builds one vocabulary for all of them."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from firth.utils.files import format_file_name
from firth_store.errors import InputError
from firth_store.manifest import SourceFile
from firth_trainer.corpus.blocks import BlockT
from firth_trainer.corpus.interner import END_OF_CONTEXT
from firth_trainer.corpus.word_counter import RARE, TokenIds, WordCounter, WordFilter, remap_ids
from firth_trainer.process_group import ProcessGroup

_MAX_IMBALANCE = 1.1  # the ratio of the largest shard to the mean, up to which ranks are assigned whole files
_MAX_UNSPLIT_LINE_LENGTH = 50_000  # A line of up to this many characters is never divided between ranks.
_SPACE = re.compile(r"\s")
_SAME_CORPUS_REMEDY = "Give every rank the same corpus."


class CorpusShard:
    """One rank's part of the corpus.

    Ranks are assigned whole files if that balances their sizes. Otherwise every rank decodes all files, and takes a
    slice of each block.

    Attributes:
        files: The files that this rank reads.

    Raises:
        InputError: There are several ranks, and a file is a pipe or the ranks have different files.
    """

    def __init__(self, files: list[Path], group: ProcessGroup) -> None:
        self._group, self._owners, self.files = group, None, files
        if group.size == 1:
            return
        if pipe := next((file for file in files if not file.is_file()), None):
            raise InputError(f"Multiple ranks cannot read {pipe}, which is not a regular file. Save it to a file.")
        sizes = [file.stat().st_size for file in files]
        if len(set(group.all_gather(json.dumps([[*map(format_file_name, files)], sizes]).encode()))) > 1:
            raise InputError(f"The ranks' files differ in their names or sizes. {_SAME_CORPUS_REMEDY}")
        loads, owners = np.zeros(group.size), [0] * len(files)
        for index in sorted(range(len(files)), key=lambda index: -sizes[index]):
            owners[index] = int(loads.argmin())
            loads[owners[index]] += sizes[index]
        if loads.min() and loads.max() <= _MAX_IMBALANCE * loads.mean():
            self._owners = owners
            self.files = [file for file, owner in zip(files, owners, strict=True) if owner == group.rank]

    def slice_block(self, block: BlockT) -> BlockT:
        """Return this rank's part of `block`."""
        if self._owners or self._group.size == 1:
            return block
        ranks = self._group.rank, self._group.rank + 1
        if isinstance(block, list):
            start, stop = (_find_token_boundary(block, rank, self._group.size) for rank in ranks)
            return cast(BlockT, [*block[start:stop], END_OF_CONTEXT])
        start, stop = (_find_text_boundary(block, rank, self._group.size) for rank in ranks)
        return cast(BlockT, block[start:stop] + "\n")

    def gather_sources(self, local_sources: list[SourceFile]) -> list[SourceFile]:
        """Return the sources of all ranks in corpus order. Raises `InputError` if checksums of a shared file differ."""
        gathered = self._group.all_gather(json.dumps([source.model_dump() for source in local_sources]).encode())
        if not self._owners:
            if len(set(gathered)) > 1:
                raise InputError(f"The ranks' files differ in their content. {_SAME_CORPUS_REMEDY}")
            return local_sources
        iterators = [iter(json.loads(payload)) for payload in gathered]
        return [SourceFile(**next(iterators[owner])) for owner in self._owners]


def _find_text_boundary(block: str, part: int, part_count: int) -> int:
    """Return the offset at which `part` starts: after a nearby line break to keep contexts whole, or after a space."""
    offset = part * len(block) // part_count
    space, line_end = _SPACE.search(block, offset), block.find("\n", offset, offset + _MAX_UNSPLIT_LINE_LENGTH) + 1
    return offset and (line_end or (space.end() if space else len(block)))


def _find_token_boundary(tokens: list[str], part: int, part_count: int) -> int:
    """Return the index at which `part` starts, moved to the end of a context if one is near."""
    index = part * len(tokens) // part_count
    with suppress(ValueError):
        return index and tokens.index(END_OF_CONTEXT, index, index + _MAX_UNSPLIT_LINE_LENGTH // 5) + 1
    return index


def get_rank_min_count(min_count: int, group: ProcessGroup) -> int:
    """Return the count that an item must reach on at least one rank to reach `min_count` in total."""
    return -(-min_count // group.size)


def build_global_vocabulary(
    counter: WordCounter, stream: TokenIds, min_count: int, is_required: WordFilter | None, group: ProcessGroup
) -> tuple[list[str], NDArray[np.int64]]:
    """Run `WordCounter.build_vocabulary` across ranks.

    Returns:
        The words of the whole corpus, which are the same on every rank, and their counts in this rank's shard.
    """
    if group.size == 1:
        return counter.build_vocabulary(stream, min_count, is_required)
    local_candidates = counter.get_frequent_words(get_rank_min_count(min_count, group), is_required)
    proposed = group.all_gather("\0".join(local_candidates).encode())
    candidates = dict.fromkeys(word for words in proposed if words for word in words.decode().split("\0"))
    word_ids = {word: index for index, word in enumerate(candidates)}
    local_words, local_counts = counter.build_vocabulary(stream, np.iinfo(np.int64).max, word_ids.__contains__)
    local_ids, counts = np.array([word_ids[word] for word in local_words], np.int64), np.zeros(len(word_ids), np.int64)
    counts[local_ids] = local_counts
    keep = group.all_reduce(counts) >= min_count
    if is_required:
        keep |= np.fromiter(map(is_required, word_ids), bool)
    remap_ids(stream, np.where(keep, np.cumsum(keep) - 1, RARE)[local_ids])
    return [word for word, is_kept in zip(word_ids, keep.tolist(), strict=True) if is_kept], counts[keep]
