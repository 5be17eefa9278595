"""The directory of a model2vec or sentence-transformers static model."""

import json
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, TypeAdapter, ValidationError

from firth_store.formats import tensors
from firth_store.formats.common import FormatError
from firth_store.formats.tokenizer_json import SUBWORD_MODELS
from firth_store.formats.validation import check_dim
from firth_store.formats.vector_file import to_float32
from firth_store.pieces import PieceSettings, PieceTable

TENSOR_FILE, TOKENIZER_FILE, CONFIG_FILE = "model.safetensors", "tokenizer.json", "config.json"
MODULES_FILE, SENTENCE_TRANSFORMERS_CONFIG_FILE = "modules.json", "config_sentence_transformers.json"
CONFIG_FILES = (CONFIG_FILE, MODULES_FILE, SENTENCE_TRANSFORMERS_CONFIG_FILE)

_MODEL2VEC_TENSOR, _SENTENCE_TRANSFORMERS_TENSOR = "embeddings", "embedding.weight"
STATIC_MODULE_DIRECTORY = "0_StaticEmbedding"
_MODEL2VEC_MAX_LENGTH = 512
_MAX_JSON_BYTES = 1 << 28
_DISTIL_COMMAND = "import sys; from model2vec.distill import distill; distill(sys.argv[1]).save_pretrained('distilled')"


class StaticModelFiles(NamedTuple):
    """A static model that has been read."""

    format: str
    table: PieceTable
    paths: list[Path]  # the tensor file and the tokenizer


class _Module(BaseModel):
    type: str
    path: str = ""


def find_module_directory(directory: Path) -> str:
    """Return the subdirectory for the tensors and the tokenizer, or "". Only the `CONFIG_FILES` need to exist.

    Raises:
        FormatError: The configuration describes a transformer, or a step that Firth does not apply.
    """
    modules, config = _read_modules(directory), _read_json_object(directory / CONFIG_FILE)
    types = [module.type.rpartition(".")[2] for module in modules]
    if "Transformer" in types or _is_transformer_config(config):
        raise FormatError(
            "this is a transformer, expected a static model: its vectors depend on context, so they are not in a "
            "table. Distil it into a static model, with its name or directory as MODEL, and import that:\n"
            f'pip install "model2vec[distill]"\npython -c "{_DISTIL_COMMAND}" MODEL'
        )
    if types not in ([], ["StaticEmbedding"], ["StaticEmbedding", "Normalize"]):
        raise FormatError(
            f"{MODULES_FILE} lists {', '.join(types)}, expected StaticEmbedding and optionally Normalize. "
            "Firth cannot apply other modules, so its vectors would differ from the model's."
        )
    pipeline = _read_json_object(directory / SENTENCE_TRANSFORMERS_CONFIG_FILE)
    if isinstance(prompts := pipeline.get("prompts"), dict) and prompts.get(str(pipeline.get("default_prompt_name"))):
        raise FormatError(
            "this model adds a default prompt to each text, which Firth does not do. Remove default_prompt_name from "
            f"{SENTENCE_TRANSFORMERS_CONFIG_FILE}, and add the prompt to your texts."
        )
    if not modules:
        return STATIC_MODULE_DIRECTORY if (directory / STATIC_MODULE_DIRECTORY).is_dir() else ""
    if len((path := PurePosixPath(modules[0].path)).parts) > 1 or path.is_absolute() or path.name == "..":
        raise FormatError(f"{MODULES_FILE} has the path {modules[0].path[:80]!r}, expected the name of a subdirectory.")
    return path.name


def find_model_directory(path: Path) -> Path | None:
    """Return the directory of the static model or transformer that the safetensors file `path` belongs to, if any."""
    directory = path.parent
    if directory.absolute().name == STATIC_MODULE_DIRECTORY:
        return directory.absolute().parent
    if path.with_suffix(".words.txt").is_file():  # `firth export` wrote this matrix of word vectors.
        return None
    if (directory / MODULES_FILE).is_file() or (directory / SENTENCE_TRANSFORMERS_CONFIG_FILE).is_file():
        return directory
    try:
        if "model_type" in _read_json_object(directory / CONFIG_FILE):
            return directory
        model = _read_json_object(directory / TOKENIZER_FILE).get("model")
    except FormatError:  # A file with such a common name may belong to something else.
        return None
    is_configured = model is not None and (directory / CONFIG_FILE).is_file()
    return directory if is_configured or (isinstance(model, dict) and model.get("type") in SUBWORD_MODELS) else None


def read_static_model(directory: Path) -> StaticModelFiles:
    """Read the model in `directory`. A float32 or int8 table is memory-mapped.

    Raises:
        FormatError: The directory holds no static model, or a file is malformed.
    """
    module_directory = directory / find_module_directory(directory)
    tensor_path, tokenizer_path = module_directory / TENSOR_FILE, module_directory / TOKENIZER_FILE
    if missing := [path.name for path in (tensor_path, tokenizer_path) if not path.is_file()]:
        raise FormatError(
            f"found no {' and no '.join(missing)}, expected a model2vec or sentence-transformers static model. "
            "To import word vectors, give the path of their file."
        )
    arrays = tensors.map_safetensors(tensor_path)
    is_model2vec = _MODEL2VEC_TENSOR in arrays
    vectors = arrays.pop(_MODEL2VEC_TENSOR if is_model2vec else _SENTENCE_TRANSFORMERS_TENSOR, None)
    if vectors is None or vectors.ndim != 2 or not (vectors.dtype.kind == "f" or vectors.dtype == np.int8):
        raise FormatError(
            f"{TENSOR_FILE} has no float or int8 matrix named {_MODEL2VEC_TENSOR} or {_SENTENCE_TRANSFORMERS_TENSOR}, "
            f"expected a dense static model. Its other tensors are: {', '.join([*arrays][:5]) or 'none'}."
        )
    check_dim(vectors.shape[1])
    weights, mapping = _get_token_array(arrays, "weights", "fiu"), _get_token_array(arrays, "mapping", "iu")
    table = PieceTable(
        _read_bytes(tokenizer_path).decode("utf-8-sig").encode(),
        # model2vec-rs can share only float32 and int8 tables between processes.
        vectors if vectors.dtype == np.int8 else to_float32(vectors),
        _read_settings(directory, tokenizer_path, is_model2vec, float16_output=vectors.dtype == np.float16),
        None if weights is None else to_float32(weights),
        None if mapping is None else mapping.astype(np.int64),
    )
    if not table.has_valid_values():
        raise FormatError(f"{TENSOR_FILE} contains NaN, infinity or values too large to add up. Save the model again.")
    format_name = "model2vec" if is_model2vec else "sentence-transformers"
    return StaticModelFiles(format_name, table, [tensor_path, tokenizer_path])


def _is_transformer_config(config: dict[str, Any]) -> bool:
    is_static = config.get("model_type") == "model2vec" or config.get("architectures") == ["StaticModel"]
    return not is_static and bool(config.keys() & {"architectures", "num_hidden_layers", "n_layer", "n_layers"})


def _read_settings(directory: Path, tokenizer_path: Path, is_model2vec: bool, *, float16_output: bool) -> PieceSettings:
    """Apply each library's own defaults: model2vec reads config.json, and sentence-transformers the other files."""
    if is_model2vec:
        defaults: dict[str, Any] = {"max_length": _MODEL2VEC_MAX_LENGTH, "normalize": False}
    else:
        truncation = _read_json_object(tokenizer_path).get("truncation")
        max_length = truncation.get("max_length") if isinstance(truncation, dict) else None
        defaults = {"max_length": max_length, "normalize": len(_read_modules(directory)) == 2}
    config = _read_json_object(directory / CONFIG_FILE)
    fields = {name: config.get(name, default) for name, default in defaults.items()}
    try:
        return PieceSettings(**fields | {"normalize": fields["normalize"] or False}, float16_output=float16_output)
    except ValidationError as error:
        raise FormatError(
            f"its settings are {str(fields)[:200]}, expected a positive or null max_length and a boolean normalize."
        ) from error


def _get_token_array(arrays: dict[str, NDArray[Any]], name: str, kinds: str) -> NDArray[Any] | None:
    array = arrays.get(name)
    if array is not None and (array.ndim != 1 or array.dtype.kind not in kinds):
        raise FormatError(f"the tensor {name} is {array.dtype} of shape {array.shape}, expected one number per token.")
    return array


def _read_modules(directory: Path) -> list[_Module]:
    if not (path := directory / MODULES_FILE).is_file():
        return []
    try:
        return TypeAdapter(list[_Module]).validate_python(_read_json(path))
    except ValidationError as error:
        raise FormatError(f"{MODULES_FILE} is not a list of modules. Save or download the model again.") from error


def _read_json_object(path: Path) -> dict[str, Any]:
    """Return the object in a JSON file, or {} if the file does not exist."""
    if not isinstance(document := _read_json(path) if path.is_file() else {}, dict):
        raise FormatError(f"{path.name} is not a JSON object. Save or download the model again.")
    return document


def _read_json(path: Path) -> object:
    try:
        return json.loads(_read_bytes(path))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{path.name} is not valid JSON ({error}). Save or download the model again.") from error


def _read_bytes(path: Path) -> bytes:
    if (size := path.stat().st_size) > _MAX_JSON_BYTES:
        raise FormatError(f"{path.name} has {size:,} bytes, and the limit is {_MAX_JSON_BYTES:,}.")
    return path.read_bytes()
