"""Adapts a user's function, model object or `Endpoint` for the bias probes."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from firth.errors import InputError
from firth.operations.external.endpoint import Endpoint
from firth.operations.external.vector_batches import BatchValidator
from firth.queries.bias.sources import ExternalEncoder

_BATCH_SIZE = 256  # bounds the memory of a function that pads its whole input into one tensor


class SupportsEncode(Protocol):
    """A model object, such as a `SentenceTransformer`."""

    def encode(self, texts: list[str], /) -> Any:
        """Return one vector per text."""


EncoderLike = Callable[[list[str]], object] | SupportsEncode


def create_encoder(model: EncoderLike, name: str | None) -> ExternalEncoder:
    """Wrap `model`. `name` replaces the default, which is the endpoint's model or the function's name.

    Raises:
        InputError: `model` is not callable, and has no `encode` method.
    """
    if isinstance(model, Endpoint):
        return ExternalEncoder(name or model.model, model)
    # `encode` takes precedence, because calling a torch module runs its forward pass on tensors.
    if not callable(function := getattr(model, "encode", model)):
        raise InputError(f"Found a {type(model).__name__}; expected a REF, or a function from texts to vectors.")
    name = name or str(getattr(model, "ref", None) or getattr(model, "__qualname__", type(model).__name__))
    name = name.rpartition("<locals>.")[2]
    validator = BatchValidator(name, InputError)

    def encode(texts: list[str]) -> NDArray[np.float32]:
        batches = (texts[start : start + _BATCH_SIZE] for start in range(0, len(texts), _BATCH_SIZE))
        return np.concatenate([validator.convert_batch(batch, function(list(batch))) for batch in batches])

    return ExternalEncoder(name, encode)
