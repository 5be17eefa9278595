"""The `train` and `phrases` commands. Their flags are generated from the trainer's option fields."""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import click
from pydantic import BaseModel

import firth
from firth.catalog.descriptions import format_shape
from firth.operations.derivation import make_derived_name
from firth.text.tokenizer import parse_language
from firth.utils.extras import require_extra
from firth_app.cli.options import ANY_PATH, FILE, create_encoding_option, store_command
from firth_app.cli.output import format_table, print_response
from firth_store.store import Store
from firth_trainer.config import loader
from firth_trainer.config.options import TextOptions
from firth_trainer.config.registry import OPTION_FIELDS

_corpus_argument = click.argument("corpus", nargs=-1, type=ANY_PATH)
_METAVARS = {"memory": "SIZE", "parent": "REF", "stop_words": "LANG|FILE"}
_METAVARS |= dict.fromkeys(("language", "stem", "lemmatise"), "LANG")
_FLAG_ALIASES = {"lemmatise": ["--lemmatize"], "normalise": ["--normalize"], "centre": ["--center/--no-center"]}
_TORCH_OPTIONS = {"device": ("cuda", "mps"), "kernel": ("pytorch",), "loss": ("softmax",)}


def require_training_extra(*modules: str) -> None:
    """Raise an error with the install command unless the training dependencies and `modules` are installed."""
    require_extra("train", "Training", "numba", "bm25s", "pyarrow", *modules)


def _create_option(name: str) -> click.Option:
    field, flag = OPTION_FIELDS[name], "from" if name == "parent" else name.replace("_", "-")
    value_type: Any = field.annotation
    if type(None) in get_args(value_type):
        value_type = get_args(value_type)[0]
    default = "by model and corpus size" if field.is_required() or field.default == 0 else field.default
    hides_default = value_type is bool or not default or field.default_factory or "[default" in str(field.description)
    return click.Option(
        [f"--{flag}/--no-{flag}" if value_type is bool else f"--{flag}", *_FLAG_ALIASES.get(name, ()), name],
        type=click.Choice(get_args(value_type), case_sensitive=False)
        if get_origin(value_type) is Literal
        else (value_type if value_type in (int, float, bool) else str),
        default=None,
        metavar=_METAVARS.get(name),
        help=field.description if hides_default else f"{field.description}  [default: {default}]",
    )


def _parse_flags(flags: dict[str, Any]) -> dict[str, Any]:
    options = {option: value for option, value in flags.items() if value is not None}
    if "stop_words" in options:
        options["stop_words"] = loader.load_stop_words(options["stop_words"])
    if options.get("language", "none") != "none":  # Normalised for comparison with a parent or a checkpoint.
        options["language"] = parse_language(options["language"])
    return options


@store_command("train")
@_corpus_argument
@click.option("--name", help="Name of the model. Each run publishes its next version.")
@click.option("--config", type=FILE, help="Read options from this TOML file. Flags override it.")
@click.option("--like", metavar="REF", help="Use the options that this version was trained with.")
@click.option("--eval", "evaluation", multiple=True, type=FILE, help="Score each epoch on this file. Repeatable.")
@click.option("--resume", is_flag=True, help="Resume the model's interrupted run, if there is one.")
@create_encoding_option("--list-encoding", "the --stop-words and --eval files")
def train_model(
    corpus: tuple[Path, ...],
    name: str | None,
    config: Path | None,
    like: str | None,
    evaluation: tuple[Path, ...],
    resume: bool,
    store: Store,
    **flags: Any,
) -> None:
    """Train a model on text, and publish it as a new version.

    CORPUS is text, JSON, JSON Lines, CSV or Parquet files, optionally compressed (.gz, .bz2, .xz); directories of such
    files; or - for standard input. Ctrl-C saves a checkpoint. Under `torchrun --no-python`, all ranks train one model.
    """
    require_training_extra()
    template = firth.describe(like, store.root) if like else None
    options = loader.get_retraining_options(template.model, template.algo, template.options) if template else {}
    options = loader.merge_options(options, loader.read_config_file(config) if config else {}, _parse_flags(flags))
    inputs = {key: options.pop(key, None) for key in ("name", "corpus", "eval")}
    name, paths = name or inputs["name"], corpus or inputs["corpus"] or ()
    if not name and not options.get("parent"):
        raise click.UsageError("Missing option '--name'.")
    if not paths and not resume:
        hint = f" {template.model} read {', '.join(file.name for file in template.sources[:3])}." if template else ""
        raise click.UsageError(f"Missing argument 'CORPUS...'.{hint}")
    name = name or make_derived_name(options["parent"], None, "continued")
    if any(options.get(key) in values for key, values in _TORCH_OPTIONS.items()):
        require_training_extra("torch")
    from firth_trainer.train import train

    if (model := train(paths, name, options, store, evaluation or inputs["eval"] or (), resume)) is None:
        return  # Only rank 0 publishes and prints.
    version = firth.describe(model.ref, store.root)
    if template and [file.sha256 for file in version.sources] != [file.sha256 for file in template.sources]:
        click.echo(f"The corpus is not the one that {template.model} read.", err=True)
    scores = {"score": version.scores["mean"]} if "mean" in version.scores else version.scores
    summary = f"Published {model.ref}: {format_shape(version.words, version.dim)}"
    summary += "".join(f", {label} {score:.1f}" for label, score in scores.items())
    if prod_number := version.aliases.get("prod"):
        summary += f"\nPlain {name} still means {name}@{prod_number}. To move it: firth alias {model.ref} prod"
    print_response(version, summary)


class Phrase(BaseModel):
    """A learned phrase, with its corpus count and NPMI score."""

    phrase: str
    count: int
    score: float


class PhraseList(BaseModel):
    """The output of `firth phrases --json`."""

    tokens: int
    phrases: list[Phrase]


@store_command("phrases")
@_corpus_argument
@create_encoding_option("--list-encoding", "the --stop-words file")
def list_phrases(corpus: tuple[Path, ...], store: Store, **flags: Any) -> None:
    """List the phrases that `train --phrases` would learn, most frequent first, with counts and NPMI scores."""
    if not corpus:
        raise click.UsageError("Missing argument 'CORPUS...'.")
    require_training_extra()
    options = TextOptions.parse(_parse_flags(flags) | {"phrases": True})
    from firth.corpus.files import find_files
    from firth_trainer.corpus.corpus import read_corpus

    with store.create_workspace() as directory:
        parsed_corpus = read_corpus(find_files(corpus, store.root), options, directory)
    phrases = [
        Phrase(phrase=word, count=count, score=parsed_corpus.phrase_scores[word])
        for word, count in zip(parsed_corpus.words, parsed_corpus.counts.tolist(), strict=True)
        if word in parsed_corpus.phrase_scores
    ]
    table = format_table(((entry.phrase, entry.count, f"{entry.score:.3f}") for entry in phrases), "<>>")
    empty_message = "Found no phrases. Lower --phrase-threshold or --min-count."
    print_response(PhraseList(tokens=parsed_corpus.token_count, phrases=phrases), table or empty_message)


train_model.params[2:2] = map(_create_option, OPTION_FIELDS)
list_phrases.params[1:1] = (_create_option(name) for name in TextOptions.model_fields if name != "phrases")
