"""Train or import static embeddings, keep them as immutable versions, and query them locally or over HTTP.

    firth.open("wiki@3").neighbours("paris")

Only the exceptions are imported with this package. Every other name imports its module on first use.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from firth.errors import (
    BusyError,
    ConflictError,
    DamagedVersionError,
    FirthError,
    InputError,
    LimitError,
    ServerError,
    StorageError,
    UnknownDocumentError,
    UnknownModelError,
    UnknownTextError,
    UnknownWordError,
    UnsupportedQueryError,
    UnsupportedVersionError,
)

__all__ = [
    "BusyError",
    "Client",
    "ConflictError",
    "DamagedVersionError",
    "Endpoint",
    "FirthError",
    "InputError",
    "LimitError",
    "Model",
    "RemoteModel",
    "ServerError",
    "StorageError",
    "Tokenizer",
    "UnknownDocumentError",
    "UnknownModelError",
    "UnknownTextError",
    "UnknownWordError",
    "UnsupportedQueryError",
    "UnsupportedVersionError",
    "alias",
    "align",
    "audit",
    "compare",
    "compress",
    "debias",
    "debiased_vectors",
    "describe",
    "follow",
    "import_vectors",
    "index",
    "models",
    "open",
    "plot",
    "prune",
    "publish",
    "pull",
    "push",
    "remove",
    "unalias",
]

_NAMES_BY_MODULE = {
    "catalog.descriptions": ["describe", "models"],
    "client": ["Client", "RemoteModel"],
    "model": ["Model", "open"],
    "operations.alias_gate": ["alias"],
    "operations.alignment.aligner": ["align"],
    "operations.comparison": ["compare"],
    "operations.compression": ["compress"],
    "operations.debias.pipeline": ["debias", "debiased_vectors"],
    "operations.deletion": ["prune", "remove", "unalias"],
    "operations.external.endpoint": ["Endpoint"],
    "operations.importer.pipeline": ["import_vectors"],
    "operations.indexer.pipeline": ["index"],
    "operations.publisher": ["publish"],
    "operations.replication.transfer": ["follow", "pull", "push"],
    "operations.version_audit": ["audit"],
    "reports.plots": ["plot"],
    "text.tokenizer": ["Tokenizer"],
}

# ONNX Runtime starts its telemetry uploader on import, and only this variable prevents that. It is set here so that it
# also covers a later import by the user's own code, and child processes.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from firth.catalog.descriptions import describe, models
    from firth.client import Client, RemoteModel
    from firth.model import Model, open
    from firth.operations.alias_gate import alias
    from firth.operations.alignment.aligner import align
    from firth.operations.comparison import compare
    from firth.operations.compression import compress
    from firth.operations.debias.pipeline import debias, debiased_vectors
    from firth.operations.deletion import prune, remove, unalias
    from firth.operations.external.endpoint import Endpoint
    from firth.operations.importer.pipeline import import_vectors
    from firth.operations.indexer.pipeline import index
    from firth.operations.publisher import publish
    from firth.operations.replication.transfer import follow, pull, push
    from firth.operations.version_audit import audit
    from firth.reports.plots import plot
    from firth.text.tokenizer import Tokenizer
else:  # Type checkers must not see `__getattr__`, or they would accept any misspelled name.

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = value = getattr(import_module(f"firth.{module}"), name)
                return value
        raise AttributeError(f"module 'firth' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
