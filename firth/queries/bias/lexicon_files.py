"""The reader of sentiment lexicon files."""

import re
from pathlib import Path

from firth.text.word_list_files import log_preamble, strip_comments
from firth.utils.files import translate_read_errors
from firth.utils.text_files import read_text
from firth_store.formats.common import FormatError
from firth_store.formats.delimited.cells import is_number
from firth_store.formats.delimited.delimiters import DELIMITERS
from firth_store.formats.delimited.rows import WHITESPACE, Row
from firth_store.formats.delimited.tables import Table, build_table, parse_column, read_rows

_WORD_NAME = re.compile(r"(english[ _])?(word|token|term)s?|synsetterms", re.IGNORECASE)
_SCORE_NAME = re.compile(r"score|sentiment|valence|polarity|rating|mean|v\.mean", re.IGNORECASE)
_NON_SCORE_NAME = re.compile(r"id|index|no\.?|rank|n|count|freq(uency)?|sd|std|(standard )?deviation", re.IGNORECASE)
_POLARITY = re.compile(r"(pos|n[eé]g)(?:[ia]ti(?:f|v[aeo]?))?(?:[ _]?score)?", re.IGNORECASE)
_EMOTION = re.compile(r"anger|anticipation|disgust|fear|joy|sadness|surprise|trust|arousal|dominance", re.IGNORECASE)
_VADER_RATINGS = re.compile(r"\[[-\d, ]+\]")


def read_lexicon(path: Path, encoding: str | None = None) -> dict[str, float]:
    """Read a word and its score per line, as in VADER and AFINN, or positive and negative scores, as in NRC.

    Raises:
        InputError: A row is malformed, or a repeated word has conflicting scores.
    """
    lines = strip_comments(read_text(path, encoding).split("\n"))
    with translate_read_errors(path):
        table = build_table(*read_rows(lines, delimiters=DELIMITERS + WHITESPACE, padding=None), _is_header)
        names = table.get_column_names()
        text_columns = [index for index, is_numeric in enumerate(table.numeric_columns) if not is_numeric]
        word_column = next((index for index in text_columns if _WORD_NAME.fullmatch(names[index])), None)
        polarity_column = _find_polarity_column(table, [index for index in text_columns if index != word_column])
        if word_column is None:
            word_column = next((index for index in text_columns if index != polarity_column), 0)
        scores = _parse_scores(table, word_column)
        log_preamble(path, table.get_preamble())
        words = [row.cells[word_column] for row in table.rows]
        if polarity_column is not None:
            labels = [row.cells[polarity_column] for row in table.rows]
            if _are_magnitudes(words, labels, scores):
                return _subtract_negative_scores(table.rows, words, labels, scores)
        if _VADER_RATINGS.fullmatch(table.rows[-1].cells[-1]):  # VADER's reader keeps a repeated word's last score.
            return dict(zip(words, scores, strict=True))
        lexicon = _map_unique(table.rows, words, scores)
        for index in set(text_columns) - {word_column}:
            labels = [label for row in table.rows for label in row.cells[index : index + 1]]
            if labels and min(scores) >= 0 and all(map(_EMOTION.fullmatch, labels)):
                raise _create_emotion_error(index, labels[0])
        return lexicon


def _create_emotion_error(column_index: int, emotion: str) -> FormatError:
    return FormatError(
        f"column {column_index + 1} has {emotion!r}, so the numbers measure an emotion. Expected a column headed "
        "'score' that rises from negative to positive sentiment, or 'positive' and 'negative' values."
    )


def _is_header(cells: list[str]) -> bool:
    return any(map(_WORD_NAME.fullmatch, cells)) or any(map(_SCORE_NAME.match, cells))


def _get_polarity(label: str) -> int:
    """Return 1 for a label such as `positive`, -1 for one such as `neg_score`, and 0 for any other."""
    match = _POLARITY.fullmatch(label)
    return 0 if match is None else 1 if match[1].lower() == "pos" else -1


def _find_polarity_column(table: Table, candidates: list[int]) -> int | None:
    """Return the column of category labels that include positive and negative, if the table has one."""
    if table.numeric_columns.count(False) < 2:
        return None
    labels = {index: {row.cells[index] for row in table.rows if index < len(row.cells)} for index in candidates}
    matches = [index for index in candidates if {1, -1} <= set(map(_get_polarity, labels[index]))]
    # `positive` and `negative` may also be entries of the word column, which has more distinct values.
    min_cardinality_index = min(reversed(candidates), key=lambda index: len(labels[index]))
    return min_cardinality_index if min_cardinality_index in matches else None


def _parse_scores(table: Table, word_column: int) -> list[float]:
    """Return each row's score: that of the score column, or else the positive column minus the negative column."""
    names = table.get_column_names()
    # Numbers before the word are row numbers, unless there are no others.
    ordered = [*range(word_column + 1, table.column_count), *range(word_column)]
    columns = [i for i in ordered if table.numeric_columns[i] and not _NON_SCORE_NAME.fullmatch(names[i])]
    if not columns:
        example = f" in rows like {table.rows[-1].cells[:6]}" if table.rows else ""
        raise FormatError(f"found no column of scores{example}. Expected a word and a number like -1.5 on each line.")
    named = [index for index in columns if _SCORE_NAME.match(names[index])]
    by_polarity = {_get_polarity(names[index]): index for index in columns}
    used = [by_polarity[1], by_polarity[-1]] if not named and {1, -1} <= by_polarity.keys() else (named or columns)[:1]
    for line_number, cells in table.rows:
        is_valid = table.has_valid_length(cells, max(word_column, *used)) and cells[word_column]
        if not is_valid or not all(is_number(cells[index]) for index in used):
            raise FormatError(
                f"line {line_number}: found {cells[:12]}, expected {table.column_count} fields with a word and a "
                "score as on the other lines. Correct the line, or start it with '# '."
            )
    scores = parse_column(table.rows, used[0])
    if _EMOTION.fullmatch(names[used[0]]):
        raise _create_emotion_error(used[0], names[used[0]])
    if len(used) == 1:
        return scores
    return [score - abs(negative) for score, negative in zip(scores, parse_column(table.rows, used[1]), strict=True)]


def _are_magnitudes(words: list[str], labels: list[str], scores: list[float]) -> bool:
    """Whether each score measures its label's strength, rather than being a valence that already agrees with it."""
    if min(scores) < 0:
        return False
    positive, negative = (
        [score for label, score in zip(labels, scores, strict=True) if _get_polarity(label) == sign] for sign in (1, -1)
    )
    return len(set(words)) < len(words) or max(negative) >= min(positive)


def _subtract_negative_scores(
    rows: list[Row], words: list[str], labels: list[str], scores: list[float]
) -> dict[str, float]:
    """Combine NRC's layout, which has one row per word and label, into positive minus negative for each word."""
    lexicon = dict.fromkeys(words, 0.0)
    for sign in (1, -1):
        selected = [index for index, label in enumerate(labels) if _get_polarity(label) == sign]
        unique = _map_unique([rows[i] for i in selected], [words[i] for i in selected], [scores[i] for i in selected])
        for word, score in unique.items():
            lexicon[word] += sign * score
    return lexicon


def _map_unique(rows: list[Row], words: list[str], scores: list[float]) -> dict[str, float]:
    lexicon: dict[str, float] = {}
    for row, word, score in zip(rows, words, scores, strict=True):
        if lexicon.setdefault(word, score) != score:
            raise FormatError(
                f"line {row.line_number}: {word!r} has the score {score:g}, but {lexicon[word]:g} on line "
                f"{rows[words.index(word)].line_number}. Keep one score for each word, or add a column that labels "
                "each score as positive or negative."
            )
    return lexicon
