"""The base class and shared field types of query requests.

A request validates the arguments of a Python method, and is also the schema of an HTTP query string or body. The client
imports this module, so it must not import NumPy or the store.
"""

from collections.abc import Callable, Mapping, Sized
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from firth.core.limits import MAX_WORD_LENGTH
from firth.errors import InputError, format_validation_errors

ValidatedT = TypeVar("ValidatedT")

MAX_K = 1_000
MAX_LIST_ITEMS = 1_000
_MAX_VALIDATION_ERRORS = 2_000


def server_limit(**limits: int) -> object:
    """Return `Annotated` metadata for a limit that only a server enforces. Python callers are limited only by memory.

    Args:
        **limits: JSON Schema keywords, such as `maxItems=1000`. They also appear in the OpenAPI document.
    """
    return Field(json_schema_extra=dict(limits))


Word = Annotated[str, Field(min_length=1, max_length=MAX_WORD_LENGTH)]
Text = Annotated[str, Field(min_length=1), server_limit(maxLength=100_000)]
Weight = Annotated[FiniteFloat, Field(ge=-1e9, le=1e9)]
WeightingName = Literal["mean", "sif"]
Weighting = Annotated[
    WeightingName | None,
    Field(description="How to pool word vectors: their mean, or SIF. By default, the version's own pooling."),
]
InputKind = Annotated[Literal["words", "texts"], Field(description="Look each string up as one word, or tokenize it.")]


def validate_with_error_limit(fields: object, validate: Callable[[object], ValidatedT]) -> ValidatedT:
    """Return `validate(fields)`, but report only the number of validation errors if there are thousands.

    An error takes a few bytes of input to cause and a kilobyte to describe.

    Raises:
        ValidationError: Up to `_MAX_VALIDATION_ERRORS` errors.
        InputError: More errors than that.
    """
    try:
        return validate(fields)
    except ValidationError as error:
        if (error_count := error.error_count()) <= _MAX_VALIDATION_ERRORS:
            raise
    raise InputError(f"Found {error_count:,} validation errors. Check the field names, and the types of list items.")


class QueryRequest(BaseModel):
    """The arguments of one query. An unknown field is an error."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    @property
    def refs(self) -> list[str]:
        """The REFs of the versions that the query reads in addition to the queried one."""
        return []

    @classmethod
    def parse(cls, fields: Mapping[str, object]) -> Self:
        """Validate `fields`, and raise `InputError` instead of Pydantic's `ValidationError`."""
        try:
            return validate_with_error_limit(fields, cls.model_validate)
        except ValidationError as error:
            raise InputError(f"{format_validation_errors(error.errors())}.") from None

    def check_server_limits(self) -> None:
        """Raise `InputError` if a field's length or value exceeds its `server_limit`."""
        limits = _get_server_limits(type(self))
        for name in self.model_fields_set:  # Defaults are within the limits.
            if (limit := limits.get(name)) is None or not (value := getattr(self, name)):
                continue
            if (size := len(value) if isinstance(value, Sized) else value) > limit:
                raise InputError(
                    f"{name}: found {size:,}, and the server's limit is {limit:,}. Send a smaller request."
                )


@cache
def _get_server_limits(request_type: type[QueryRequest]) -> dict[str, int]:
    extras: dict[str, Any] = {name: field.json_schema_extra for name, field in request_type.model_fields.items()}
    return {name: max(extra.values()) for name, extra in extras.items() if isinstance(extra, dict)}
