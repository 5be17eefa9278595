"""Writes annotated words as WORD|TAG entries, such as duck|NOUN and New_York|GPE."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

# These entities are not joined, because almost every one would be a different rare word.
_NUMERIC_ENTITIES = {"CARDINAL", "DATE", "MONEY", "ORDINAL", "PERCENT", "QUANTITY", "TIME"}
_ENTITY_EDGE_TAGS = {"DET", "PART", "PUNCT", "SPACE"}  # trimmed from both ends of an entity: "the United States's"


class TaggedWord(NamedTuple):
    """A word with its annotations."""

    form: str
    tag: str  # the part of speech
    entity: str = ""  # the entity type, if any
    continues: bool = False  # whether it belongs to the same entity as the previous word


def format_tagged_text(words: Iterable[TaggedWord]) -> str:
    """Return `words` as space-separated WORD|TAG entries. The words of an entity are joined, as in New_York|GPE."""
    groups: list[list[TaggedWord]] = []
    for word in words:
        if word.entity in _NUMERIC_ENTITIES:
            word = TaggedWord(word.form, word.tag)
        if word.continues and groups and groups[-1][-1].entity == word.entity:
            groups[-1].append(word)
        else:
            groups.append([word])
    return " ".join(piece for group in groups for piece in _format_group(group))


def _format_group(group: list[TaggedWord]) -> Iterator[str]:
    entity_indices = [index for index, word in enumerate(group) if word.entity and word.tag not in _ENTITY_EDGE_TAGS]
    start, stop = (entity_indices[0], entity_indices[-1] + 1) if entity_indices else (len(group), len(group))
    name = [(" ".join(word.form for word in group[start:stop]), group[0].entity)] if entity_indices else []
    plain = [(word.form, word.tag) for word in group]
    for form, tag in (*plain[:start], *name, *plain[stop:]):
        if parts := form.split():
            yield f"{'_'.join(parts)}|{tag}"
