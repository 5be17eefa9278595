"""Sense tags for sense2vec, such as duck|NOUN and New_York|GPE. Untagged text is tagged with spaCy."""

import multiprocessing
import os
import re
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from typing import Any

from threadpoolctl import threadpool_limits

from firth.corpus.tagged_text import TaggedWord, format_tagged_text
from firth.errors import TrainingError
from firth.text.tokenizer import TAGGED_WORD
from firth.utils.concurrency import thread_map
from firth.utils.extras import require_extra
from firth_store.errors import InputError

_JOB_TEXT = re.compile(r"(?s).{1,30000}(?:\n|\Z)|.{1,30000} |.{1,30000}")  # spaCy's memory grows with the input length.
_TAG_SAMPLE_SIZE = 200  # words that are checked to decide whether a block is already tagged
_MAX_WORKERS = 16  # Each process loads its own spaCy pipeline.


def tag_blocks(blocks: Iterable[str], pipeline: str, thread_count: int) -> Iterator[str]:
    """Yield `blocks` as tagged text. Blocks that are already tagged pass through unchanged.

    spaCy holds the GIL, so it runs in subprocesses. They start only if some text needs tagging.

    Args:
        blocks: Text blocks.
        pipeline: The name or path of a spaCy pipeline.
        thread_count: The number of subprocesses, up to 16.

    Raises:
        InputError: The pipeline is not installed, or has no part-of-speech tagger.
        TrainingError: A subprocess died.
    """
    worker_count = min(thread_count, _MAX_WORKERS)
    pool = ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"), _initialise_worker)

    def run_job(job: tuple[str, bool]) -> str:
        text, has_tags = job
        return text if has_tags else pool.submit(_tag_text, text, pipeline).result()

    try:
        yield from thread_map(run_job, (job for block in blocks for job in _split_jobs(block)), worker_count)
    except BrokenExecutor as error:
        raise TrainingError("A spaCy subprocess died, possibly from lack of memory. Lower `threads`.") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _split_jobs(block: str) -> list[tuple[str, bool]]:
    pieces = block.split(maxsplit=_TAG_SAMPLE_SIZE)[:_TAG_SAMPLE_SIZE]
    if 2 * sum(TAGGED_WORD.fullmatch(piece) is not None for piece in pieces) >= len(pieces):
        return [(block, True)]
    return [(text, False) for text in _JOB_TEXT.findall(block)]


def _initialise_worker() -> None:
    def exit_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl-C.
    threading.Thread(target=exit_with_parent, daemon=True).start()


def _tag_text(text: str, pipeline: str) -> str:
    lines = (
        (TaggedWord(token.text, token.pos_, token.ent_type_, token.ent_iob_ == "I") for token in line)
        for line in _load_pipeline(pipeline).pipe(text.split("\n"))
    )
    return "\n".join(f"{format_tagged_text(words)} " for words in lines)


@cache
def _load_pipeline(pipeline: str) -> Any:
    require_extra("spacy", "Tagging text that is not CoNLL-U", "spacy")
    import spacy

    threadpool_limits(1)
    try:
        nlp = spacy.load(pipeline, exclude=["parser", "lemmatizer", "senter"])
    except OSError:
        raise InputError(
            f"spaCy has no pipeline {pipeline!r}. Install it with `python -m spacy download {pipeline}`, set `tagger` "
            "to another pipeline, or use a CoNLL-U corpus."
        ) from None
    if not nlp("a")[0].pos_:
        raise InputError(f"The spaCy pipeline {pipeline!r} does not tag parts of speech. Set `tagger` to another.")
    return nlp
