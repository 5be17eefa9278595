"""Exports a version as a directory that model2vec and sentence-transformers load."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np

from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.errors import InputError
from firth.export.word_table import convert_word_model
from firth.utils.outputs import OutputFiles
from firth_store.formats import static_model, tensors
from firth_store.pieces import PieceTable
from firth_store.store import Store

MODEL2VEC_FORMAT = "model2vec"

_MODULES = [
    {"idx": 0, "name": "0", "path": ".", "type": "sentence_transformers.models.StaticEmbedding"},
    {"idx": 1, "name": "1", "path": "1_Normalize", "type": "sentence_transformers.models.Normalize"},
]


def export_model2vec(embeddings: Embeddings, directory: Path, store: Store, force: bool) -> tuple[int, list[str]]:
    """Write the model's four files in `directory`, which is created if necessary. Other files in it are kept.

    Returns:
        The number of vocabulary entries that were exported, and notes on where the model's vectors differ.

    Raises:
        InputError: model2vec cannot reproduce the version's text vectors, or a file cannot be written or replaced.
    """
    encoder = get_piece_encoder(embeddings)
    table, word_count, notes = (encoder.table, len(embeddings.words), []) if encoder else convert_word_model(embeddings)
    _write_directory(table, directory, store, force)
    return word_count, notes


def _write_directory(table: PieceTable, directory: Path, store: Store, force: bool) -> None:
    settings, vectors = table.settings, table.vectors
    if vectors.dtype != np.int8:  # model2vec rounds its output to the type of a floating-point table.
        vectors = vectors.astype(np.float16 if settings.float16_output else np.float32, copy=False)
    arrays = {"embeddings": vectors, "weights": table.weights, "mapping": table.mapping}
    config = {
        "model_type": "model2vec",
        "architectures": ["StaticModel"],
        "hidden_dim": vectors.shape[1],
        "embedding_dtype": vectors.dtype.name,
        "normalize": settings.normalize,
        "max_length": settings.max_length,
        **({} if table.mapping is None else {"vocabulary_quantization": len(vectors)}),
    }
    side_files = {
        directory / static_model.TOKENIZER_FILE: table.tokenizer_json,
        directory / static_model.CONFIG_FILE: _format_json(config),
        directory / static_model.MODULES_FILE: _format_json(_MODULES if settings.normalize else _MODULES[:1]),
    }
    is_new = _create_directory(directory, store)
    try:
        outputs = OutputFiles(directory / static_model.TENSOR_FILE, store, force=force, side_files=side_files)
        with outputs.open() as file:
            tensors.write_tensors(file, {name: array for name, array in arrays.items() if array is not None})
    except BaseException:
        if is_new:
            with suppress(OSError):
                directory.rmdir()
        raise


def _create_directory(directory: Path, store: Store) -> bool:
    """Create `directory` unless it exists, and return whether it was created."""
    if directory.is_dir():
        return False
    if store.contains_path(directory.resolve()):
        raise InputError(f"{directory} is inside the store's versions, which are immutable. Choose another directory.")
    if directory.name == "-":
        raise InputError(f"{MODEL2VEC_FORMAT} is a directory of several files, so it cannot be streamed. Name one.")
    try:
        directory.mkdir()
    except OSError as error:
        raise InputError(f"Cannot create the directory {directory}: {error.strerror}. Choose another.") from error
    return True


def _format_json(document: object) -> bytes:
    return json.dumps(document, indent=2).encode() + b"\n"
