"""Firth's exception hierarchy. The command maps it to exit codes, and the server to HTTP statuses.

FirthError
    InputError                 a name, option, query or file is invalid
        UnknownTextError       a text has no known token
        UnsupportedQueryError  the model's algorithm does not support the query
        UnknownDocumentError   the model has no document with the id
    UnknownModelError          a REF resolves to no version
    UnknownWordError           a word is not in the vocabulary
    DamagedVersionError        a version's files do not match its manifest
    UnsupportedVersionError    a version requires a newer release
    LimitError                 a version's bias exceeds the configured limits
    ConflictError              a change would break an alias, or assign one number to two versions
    StorageError               object storage is unreachable, or rejected a request
    ServerError                a server is unreachable, or failed
        BusyError              the server is overloaded, or the client exceeded its rate limit
    TrainingError              training diverged, or its device failed
"""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

from firth_store.errors import (
    ConflictError,
    DamagedVersionError,
    FirthError,
    InputError,
    StorageError,
    UnknownModelError,
    UnsupportedVersionError,
)

__all__ = [
    "BusyError",
    "ConflictError",
    "DamagedVersionError",
    "FirthError",
    "InputError",
    "LimitError",
    "ServerError",
    "StorageError",
    "TrainingError",
    "UnknownDocumentError",
    "UnknownModelError",
    "UnknownTextError",
    "UnknownWordError",
    "UnsupportedQueryError",
    "UnsupportedVersionError",
]

_MAX_WORDS_LISTED = 3
_MAX_ERRORS_LISTED = 5


class UnknownTextError(InputError):
    """A text has no token that is in the model's vocabulary."""

    code = "unknown_text"


class UnsupportedQueryError(InputError):
    """The model's algorithm does not support the query."""

    code = "unsupported_query"


class UnknownDocumentError(InputError):
    """The model has no document with the given id."""

    code = "unknown_document"


class UnknownWordError(FirthError):
    """A word is not in the model's vocabulary.

    Attributes:
        word: The word as it was given.
        model: The version that was queried, as NAME@NUMBER.
        suggestions: Vocabulary entries with a similar spelling.
        stop_word: Whether the word was excluded from training as a stop word.
    """

    code = "unknown_word"

    def __init__(self, word: str, model: str, suggestions: list[str], stop_word: bool = False) -> None:
        super().__init__(word, model, suggestions, stop_word)
        self.word = word
        self.model = model
        self.suggestions = suggestions
        self.stop_word = stop_word

    def __str__(self) -> str:
        if self.stop_word:
            return f"{self.word!r} is a stop word of {self.model}, so it was excluded from training. Use another word."
        remedy = "It was absent or too rare in the training corpus, or the tokenizer splits it."
        if self.suggestions:
            remedy = f"Did you mean {', '.join(map(repr, self.suggestions))}?"
        return f"{self.word!r} is not in the vocabulary of {self.model}. {remedy}"


class LimitError(FirthError):
    """A version's bias exceeds the configured limits."""


class TrainingError(FirthError):
    """Training diverged, or its device failed. No version was published."""


class ServerError(FirthError):
    """A server is unreachable, or failed for a reason unrelated to the request."""


class BusyError(ServerError):
    """The server is overloaded, or the client exceeded its rate limit. The request can be retried.

    Attributes:
        retry_after: The number of seconds to wait before retrying.
    """

    code = "overloaded"

    def __init__(self, message: str, retry_after: float = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def summarise_words(words: Sequence[str], noun: str = "word") -> str:
    """Format the number of `words` and the first few for a message, as in "4 words ('a', 'b', 'c', ...)"."""
    examples = ", ".join(repr(word[:40]) for word in words[:_MAX_WORDS_LISTED])
    ellipsis = ", ..." if len(words) > _MAX_WORDS_LISTED else ""
    return f"{len(words):,} {noun}{'' if len(words) == 1 else 's'} ({examples}{ellipsis})"


def format_validation_errors(errors: Sequence[Mapping[str, Any]]) -> str:
    """Format Pydantic's validation errors as one message, with one error per top-level field.

    The input values are omitted, because they may be very large, or a NaN that JSON cannot represent.
    """
    # A union field has one error per member type. The one with the deepest location is for the intended type.
    deepest: dict[object, Mapping[str, Any]] = {}
    for error in sorted(errors, key=lambda error: (-len(error["loc"]), error["type"].endswith("_type"))):
        deepest.setdefault(next((part for part in error["loc"] if part not in ("body", "query")), None), error)
    return "; ".join(
        f"{'.'.join(str(part) for part in error['loc'] if str(part).isidentifier() or isinstance(part, int))[:100]}: "
        f"{error['msg']}"
        for error in list(deepest.values())[:_MAX_ERRORS_LISTED]
    )


def check_choice(label: str, value: object, choices: object) -> None:
    """Raise `InputError`, naming the parameter `label`, unless `value` is in the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise InputError(f"{label} is {value!r}; choose one of {', '.join(get_args(choices))}.")
