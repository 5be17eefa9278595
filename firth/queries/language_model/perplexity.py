"""The perplexity of a corpus of any size, summed over as many `probability` queries as it takes."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypedDict

from firth.errors import InputError, UnknownTextError
from firth.queries.language_model import schemas
from firth.queries.language_model.schemas import PerplexityResponse

ScoreText = Callable[[str], PerplexityResponse]

_LINE_SEPARATOR = "\f\n"  # It ends a sentence and a document.


class PerplexityFields(TypedDict):
    """The fields of a `PerplexityResponse`."""

    model: str
    log_probability: float
    perplexity: float
    sentences: int
    words: int
    unknown_words: int
    unknown_share: float


def measure_perplexity(score_text: ScoreText, lines: Iterable[str]) -> PerplexityResponse:
    """Score `lines` in blocks with `score_text`, and return the totals. See `QueryMethods.perplexity`."""
    if isinstance(lines, str) or not isinstance(lines, Iterable):
        raise InputError("Expected lines of text, as in perplexity(open(path)). For one text, use probability(text).")
    ref, log_probability, sentence_count, word_count, unknown_count = "", 0.0, 0, 0, 0
    for part in (part for block in _join_lines(lines) for part in _score_block(score_text, block)):
        if ref not in ("", part.model):
            raise InputError(f"The REF moved from {ref} to {part.model} between requests. Name one version.")
        ref, log_probability = part.model, log_probability + part.log_probability
        sentence_count, word_count = sentence_count + part.sentences, word_count + part.words
        unknown_count += part.unknown_words
    if not word_count:
        raise UnknownTextError("Found no token in the text, so it has no perplexity. Give a text with words.")
    return PerplexityResponse(
        **build_perplexity_fields(ref, log_probability, sentence_count, word_count, unknown_count)
    )


def build_perplexity_fields(
    ref: str, log_probability: float, sentence_count: int, word_count: int, unknown_count: int
) -> PerplexityFields:
    """Return the fields for a text with these totals. `word_count` must be positive."""
    return {
        "model": ref,
        "log_probability": log_probability,
        "perplexity": schemas.compute_perplexity(log_probability, word_count + sentence_count),
        "sentences": sentence_count,
        "words": word_count,
        "unknown_words": unknown_count,
        "unknown_share": unknown_count / word_count,
    }


def _score_block(score_text: ScoreText, block: str) -> Iterator[PerplexityResponse]:
    """Score `block`, halving it whenever a server rejects it: the token limit depends on the model's size."""
    try:
        yield score_text(block)
    except UnknownTextError:  # The block has no token.
        return
    except InputError as error:
        if error.code != InputError.code or len(lines := block.split(_LINE_SEPARATOR)) == 1:
            raise
        for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
            yield from _score_block(score_text, _LINE_SEPARATOR.join(half) or " ")


def _join_lines(lines: Iterable[str]) -> Iterator[str]:
    """Yield blocks of whole lines, each as long as a server accepts."""
    block = ""
    for line in lines:
        if not isinstance(line, str):
            raise InputError(f"Found a {type(line).__name__}, expected a line of text as a string.")
        if block and len(block) + len(_LINE_SEPARATOR) + len(line) > schemas.MAX_SERVED_TEXT_LENGTH:
            yield block
            block = ""
        block += _LINE_SEPARATOR + line if block else line
    if block:
        yield block
