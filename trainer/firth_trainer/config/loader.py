"""Loading options from config files and manifests, and merging them with explicit options."""

import difflib
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from firth.errors import InputError
from firth.text.word_list_files import read_stop_words
from firth.utils.text_files import read_json_or_toml
from firth_trainer.config.options import MACHINE_OPTIONS, REFERENCE_TOKENS, OptionValues, TrainingOptions
from firth_trainer.config.registry import OPTION_FIELDS, get_algorithm, parse_options

# The suffix of each language's constant in `bm25s.stopwords`.
_STOP_LISTS = {
    "da": "DANISH",
    "de": "GERMAN",
    "en": "EN_PLUS",
    "es": "SPANISH",
    "fr": "FRENCH",
    "it": "ITALIAN",
    "ko": "KOREAN",
    "nl": "DUTCH",
    "no": "NORWEGIAN",
    "pt": "PORTUGUESE",
    "ru": "RUSSIAN",
    "sv": "SWEDISH",
    "tr": "TURKISH",
    "zh": "CHINESE",
}
_LANGUAGE_CODES = {name.lower(): code for code, name in _STOP_LISTS.items()} | {"english": "en"}
_PATH_KEYS = ("corpus", "eval")
_KEY_ALIASES = {"from": "parent", "lemmatize": "lemmatise", "normalize": "normalise", "center": "centre"}
_GENSIM_NAMES = {"vector_size": "dim", "size": "dim", "alpha": "lr", "workers": "threads", "iter": "epochs"}
# The options whose values were tuned for the value of each key, and are dropped when it changes.
_DEPENDENT_OPTIONS = {"context": {"contexts"}, "mode": {"lr"}}
_DEPENDENT_OPTIONS |= {name: {"lr", "decay", "vectors", "centre"} for name in ("algo", "loss")}


def read_config_file(path: Path) -> dict[str, Any]:
    """Read options from a TOML or JSON file, or from a version's `manifest.json`.

    Returns:
        The options by name, and `name`, `corpus` and `eval` if the file has them. Relative paths are resolved against
        the file's directory.

    Raises:
        InputError: The file cannot be parsed, or has an unknown key.
    """
    document = read_json_or_toml(path, toml=path.suffix.lower() != ".json")
    if not isinstance(document, dict):
        raise InputError(f"{path} holds a {type(document).__name__}, expected options such as dim = 100.")
    if isinstance(provenance := document.get("provenance"), dict):
        return get_retraining_options(str(path), provenance.get("algo"), provenance.get("options", {}))
    if document.keys() == {"train"} and isinstance(document["train"], dict):
        document = document["train"]
    config = {}
    for key, value in document.items():
        name = _KEY_ALIASES.get(key.lower(), key.lower().replace("-", "_"))
        if name not in (known_names := [*OPTION_FIELDS, "name", *_PATH_KEYS]):
            matches = [_GENSIM_NAMES[name]] if name in _GENSIM_NAMES else difflib.get_close_matches(name, known_names)
            remedy = f"Did you mean {matches[0]!r}?" if matches else "The help of `firth train` lists the options."
            raise InputError(f"{path}: {key!r} is not an option. {remedy}")
        if name in _PATH_KEYS:
            items = value if isinstance(value, list) else [value]
            value = [path.parent / Path(str(item)).expanduser() for item in items]
        elif name == "stop_words" and isinstance(value, str):
            value = load_stop_words(value, path.parent)
        elif name in {"name", "parent", "algo", "loss"} and not isinstance(value, str):
            raise InputError(f"{path}: {key} is {str(value)[:60]}, expected a string in quotation marks.")
        config[name] = _convert_string(name, value) if isinstance(value, str) and name != "name" else value
    return config


def _convert_string(name: str, text: str) -> object:
    """Convert `text` as the CLI would: "3" to 3, and "CBOW" to "cbow". `parse_options` reports an invalid value."""
    value_type: Any = OPTION_FIELDS[name].annotation
    for candidate in (text, text.strip().lower()):
        with suppress(ValidationError):
            return TypeAdapter(value_type).validate_python(candidate)
    return text


def get_retraining_options(source: str, algo: object, options: OptionValues) -> dict[str, Any]:
    """Return a manifest's options without `MACHINE_OPTIONS`, unless the run was reproducible (one CPU thread).

    Args:
        source: The version's ref or the manifest's path, for the error message.
        algo: The manifest's `provenance.algo`.
        options: The manifest's `provenance.options`.

    Raises:
        InputError: The version was imported or derived, not trained.
    """
    if not isinstance(options, dict) or options.get("algo") != algo:
        raise InputError(f"{source} was not made by `firth train` (it is {algo}), so it has no training options.")
    is_reproducible = (options.get("threads"), options.get("device")) == (1, "cpu")
    excluded = {"checkpoint_every"} if is_reproducible else MACHINE_OPTIONS
    return {name: value for name, value in options.items() if name not in excluded}


def merge_options(*layers: OptionValues) -> dict[str, Any]:
    """Merge layers of options; later layers take precedence.

    A layer that changes the model also drops the earlier options that do not apply to the new model, or that were
    tuned for the old one.
    """
    options: dict[str, Any] = {}
    for layer in layers:
        merged = {**options, **layer}
        stale = _find_stale_options(options, merged)
        options = {name: value for name, value in merged.items() if name in layer or name not in stale}
    return options


def _find_stale_options(old: OptionValues, new: OptionValues) -> set[str]:
    """Return the options of `old` that should not carry over, given the changes in `new`."""
    names = ["algo", "loss", "phrases", "parent", "augment"]  # These decide which other options apply.
    if new.get("algo") == old.get("algo"):
        names += ["context", "mode"] if new.get("mode") == "dm" else ["context", "mode", "train_words"]
    selectors = {name: new[name] for name in names if name in new}
    if not (changed := {name for name in selectors.keys() & old.keys() if selectors[name] != old[name]}):
        return set()
    algorithms = get_algorithm(old), get_algorithm(new)
    if "loss" not in algorithms[1].options_class.model_fields or not algorithms[1].supports_warm_start:
        selectors.pop("loss", None)
    options = parse_options(selectors)
    stale = OPTION_FIELDS.keys() - type(options).model_fields.keys() | options.get_inactive_options().keys()
    stale = stale.union(*(_DEPENDENT_OPTIONS.get(name, ()) for name in changed))
    if "algo" in changed and not all(algorithm.supports_warm_start for algorithm in algorithms):
        # Only word2vec and GloVe are similar enough to share hyperparameters.
        stale |= OPTION_FIELDS.keys() - TrainingOptions.model_fields.keys() - {"parent", "parent_rate"}
        for algorithm, values in zip(algorithms, (old, selectors), strict=True):
            stale |= algorithm.options_class.get_defaults(values, REFERENCE_TOKENS).keys()
    return stale


def load_stop_words(language_or_file: str, directory: Path = Path()) -> tuple[str, ...]:
    """Return the stop words of a language (from bm25s) or of a file. Each is one token, however the file groups them.

    Args:
        language_or_file: A language code or name, "none", or a path.
        directory: The base of a relative path.

    Raises:
        InputError: There is no such language or file.
    """
    if language_or_file.lower() == "none":
        return ()
    if (code := _LANGUAGE_CODES.get(language_or_file.lower(), language_or_file.lower())) in _STOP_LISTS:
        from bm25s import stopwords

        return tuple(getattr(stopwords, f"STOPWORDS_{_STOP_LISTS[code]}"))
    if not (path := directory / Path(language_or_file).expanduser()).exists():
        languages = ", ".join(_STOP_LISTS)
        raise InputError(f"`stop_words` is {language_or_file!r}, which is neither a file nor one of {languages}.")
    return tuple(read_stop_words(path))
