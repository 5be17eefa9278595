"""A reader for CoNLL-U files (universaldependencies.org/format.html)."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from firth.corpus.tagged_text import TaggedWord, format_tagged_text
from firth_store.errors import InputError

_COLUMN_COUNT = 10
_MAX_SENTENCE_WORDS = 1_000_000
_ID = re.compile(r"(\d{1,9})(?:([-.])(\d{1,9}))?")  # a word (1), a multiword token (1-2) or an empty node (1.1)
_ENTITY = re.compile(r"(?:^|\|)(?:ner|ne|name|entity)=([BIESLU])-([A-Za-z_]+)", re.IGNORECASE)
_TAG = re.compile(r"[A-Z]+")


class _ConlluWord(NamedTuple):
    number: int
    form: str
    tag: str
    head: str
    relation: str
    misc: str


def read_conllu_sentences(path: Path, lines: Iterable[str], tagged: bool) -> Iterator[str]:
    """Yield the text of each sentence.

    Args:
        path: The file, for error messages.
        lines: Its lines.
        tagged: If true, each word is written as WORD|TAG. Otherwise the surface tokens are used.

    Raises:
        InputError: A line is malformed, a sentence is too long, or a required tag is missing.
    """
    words: list[_ConlluWord] = []
    surface: list[str] = []
    multiword_end = 0  # the number of the last word in the latest multiword token, such as "don't"
    for line_number, line in enumerate(lines, 1):
        if not (line := line.strip().lstrip("\ufeff")) or line.startswith("#"):
            continue
        cells = line.split("\t") if "\t" in line else line.split()
        if len(cells) != _COLUMN_COUNT or not (word_id := _ID.fullmatch(cells[0])):
            raise InputError(
                f"{path}, line {line_number}: found {line[:40]!r}, with {len(cells)} columns. Expected CoNLL-U: "
                f'{_COLUMN_COUNT} tab-separated columns that start with a word id. For prose, use `format="text"`.'
            )
        if word_id[2] == ".":
            continue
        if words and int(word_id[1]) <= words[-1].number:  # Ids restart in each sentence, even without blank lines.
            yield _format_sentence(words, surface, tagged)
            words, surface, multiword_end = [], [], 0
        if len(words) == _MAX_SENTENCE_WORDS:
            raise InputError(f"{path}, line {line_number}: the sentence has over {len(words):,} words. Split it.")
        if int(word_id[1]) > multiword_end:
            surface.append(cells[1])
        if word_id[2]:
            multiword_end = int(word_id[3])
            continue
        form, tag, head, relation, misc = cells[1], cells[3].upper(), cells[6], cells[7].partition(":")[0], cells[9]
        if tagged and not _TAG.fullmatch(tag):
            raise InputError(
                f"{path}, line {line_number}: {form[:40]!r} has {cells[3][:20]!r} as its part of speech, expected a "
                "tag such as NOUN in column 4. Tag the file, or pass plain text for spaCy to tag."
            )
        words.append(_ConlluWord(int(word_id[1]), form, tag, head, relation, misc))
    if words:
        yield _format_sentence(words, surface, tagged)


def _format_sentence(words: list[_ConlluWord], surface: list[str], tagged: bool) -> str:
    return format_tagged_text(_tag_words(words)) if tagged else " ".join(surface)


def _tag_words(words: list[_ConlluWord]) -> Iterator[TaggedWord]:
    """Take entities from the MISC column. Group unmarked proper nouns, such as New York, by dependency relations."""
    for previous, word in zip([None, *words], words, strict=False):
        if entity := _ENTITY.search(word.misc):
            yield TaggedWord(word.form, word.tag, entity[2].upper(), continues=entity[1].upper() in "IEL")
        elif word.tag == "PROPN":
            continues = previous and (
                word.relation == "flat" or (previous.relation, previous.head) == ("compound", str(word.number))
            )
            yield TaggedWord(word.form, word.tag, "PROPN", continues=bool(continues))
        else:
            yield TaggedWord(word.form, word.tag)
