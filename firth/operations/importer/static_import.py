"""Publishes a model2vec or sentence-transformers static model, from a directory or the Hugging Face Hub."""

import os
import re
import time
from pathlib import Path

from firth.errors import InputError
from firth.model import Model
from firth.operations.importer import hub
from firth.search.index_builder import IndexChoice
from firth.utils.files import StrPath, format_file_name, translate_read_errors
from firth_store.formats import static_model
from firth_store.formats.common import FormatError
from firth_store.manifest import Provenance, SourceFile, compute_file_checksum
from firth_store.store import Store

_BARE_HUB_NAME = re.compile(r"\w[\w-]*/[\w-]+")


def find_static_source(file: StrPath, *, is_bare_matrix: bool) -> str | None:
    """Return the Hub name or the directory of the static model that `file` names, or None for a vector file.

    Args:
        file: The input of an import.
        is_bare_matrix: Whether the user named a word list or a tensor, and so wants only one matrix of a file.
    """
    source, path = os.fspath(file), Path(file)
    if hub.is_hub_name(source) or path.is_dir():
        return source
    if _BARE_HUB_NAME.fullmatch(source) and not path.parent.exists():
        raise InputError(f"{source} does not exist. If it is a model on the Hugging Face Hub, name it hf://{source}.")
    if is_bare_matrix or path.name != static_model.TENSOR_FILE or not path.is_file():
        return None
    with translate_read_errors(path):
        directory = static_model.find_model_directory(path)
    return None if directory is None else os.fspath(directory)


def import_static_model(store: Store, source: str, name: str, index: IndexChoice) -> Model:
    """Publish the model at `source`, a result of `find_static_source`, as the next version of `name`.

    Raises:
        InputError: The download fails, or the files are not a valid static model. Nothing is stored.
    """
    from firth.algorithms.piece_encoder import PieceEncoder
    from firth.operations.static_publisher import publish_static_model

    snapshot = hub.download_static_model(source) if hub.is_hub_name(source) else None
    start_time = time.perf_counter()
    with translate_read_errors(source):
        files = static_model.read_static_model(snapshot.directory if snapshot else Path(source))
        try:
            encoder = PieceEncoder(files.table)
        except ValueError as error:
            raise FormatError(f"the model is not valid: {error}. Save or download it again.") from error
        sources = [
            SourceFile(name=format_file_name(path), size=path.stat().st_size, sha256=compute_file_checksum(path))
            for path in files.paths
        ]
    if not (words := encoder.list_whole_words()):
        raise InputError(f"{source}: its tokenizer has no token that is a whole word, expected at least one.")
    origin = {"repository": snapshot.repository, "revision": snapshot.revision} if snapshot else {}
    provenance = Provenance(
        algo="imported",
        options={"format": files.format, **origin},
        sources=sources,
        seconds={"reading": round(time.perf_counter() - start_time, 2)},
    )
    with store.create_draft() as draft:
        return publish_static_model(store, draft, name, encoder, words, provenance=provenance, index=index)
