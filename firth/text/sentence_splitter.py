"""Sentence segmentation with ICU."""

import re

_AFTER_END_MARK = re.compile(r"""([.!?…]["'”’»)]*) """)


def insert_sentence_breaks(text: str) -> str:
    """Return `text` with a newline after each sentence, by Unicode's rules and ICU's English abbreviations."""
    from icu4py.breakers import SentenceBreaker

    if text.islower():  # Unicode's rules treat a full stop before a lower-case letter as part of an abbreviation.
        text = _AFTER_END_MARK.sub("\\1\n", text)
    return "\n".join(SentenceBreaker(text, "en@ss=standard"))
