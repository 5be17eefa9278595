"""The `fill`, `contexts`, `probability` and `perplexity` commands, for language models."""

import tempfile
from pathlib import Path

import click

import firth
from firth.algorithms.language_model import LanguageModel
from firth.corpus.options import CorpusFormat
from firth.queries.language_model.schemas import ContextsResponse, FillResponse, PerplexityResponse
from firth.utils.progress import create_progress_bar
from firth_app.cli.options import ANY_PATH, choice_option, k_option, model_command, store_command
from firth_app.cli.output import format_table, print_response, print_table
from firth_store.store import Store
from firth_trainer.config.options import TextOptions


def _print_predictions(response: FillResponse | ContextsResponse) -> None:
    print_table(response, ((f"{entry.probability:#.3g}", entry.word) for entry in response.results), "<<")


def _format_totals(response: PerplexityResponse) -> str:
    rows = [
        ("perplexity", f"{response.perplexity:,.2f}"),
        ("log probability", f"{response.log_probability:,.3f}"),
        ("sentences", f"{response.sentences:,}"),
        ("words", f"{response.words:,}, of which {response.unknown_words:,} unknown ({response.unknown_share:.1%})"),
    ]
    return format_table(rows, "<<")


@model_command("fill")
@click.argument("text")
@click.argument("candidates", nargs=-1, metavar="[CANDIDATE]...")
@k_option()
def fill_blank(model: firth.Model, text: str, candidates: tuple[str, ...], k: int) -> None:
    """List the most probable words for a blank: "I'll be late for ___".

    End the text with a full stop if the sentence is complete.
    """
    _print_predictions(model.fill(text, k, candidates=candidates or None))


@model_command("contexts")
@click.argument("word")
@k_option()
def list_contexts(model: firth.Model, word: str, k: int) -> None:
    """List the context words that a skip-gram model predicts for a word."""
    _print_predictions(model.contexts(word, k))


@model_command("probability")
@click.argument("text")
def print_probability(model: firth.Model, text: str) -> None:
    """Print the log probability of a text, and of each token."""
    response = model.probability(text)
    rows = (
        (f"{entry.log_probability:.3f}", entry.token, "" if entry.known else "(unknown)") for entry in response.tokens
    )
    print_response(response, lambda: f"{format_table(rows, '><<')}\n\n{_format_totals(response)}")


@store_command("perplexity")
@click.argument("ref")
@click.argument("files", nargs=-1, required=True, type=ANY_PATH, metavar="FILE...")
@choice_option("--format", CorpusFormat, "Input format.  [default: by each file's suffix, or else its content]")
@click.option("--text-field", default="text", show_default=True, help="Text field in JSON Lines, CSV or Parquet.")
@click.option("--encoding", default="utf-8", show_default=True, help="Encoding of the files.")
def measure_perplexity(ref: str, files: tuple[Path, ...], store: Store, **text_options: str | None) -> None:
    """Measure the perplexity of a language model on files or directories, in any corpus format."""
    from firth.corpus.files import find_files
    from firth_trainer.corpus.sources import SourceReader

    model, paths = firth.open(ref, store.root), find_files(files, store.root)
    contexts = model.embeddings.get_algorithm("probability", LanguageModel).settings.get("contexts")
    options = TextOptions.parse(text_options | {"contexts": "document" if contexts == "document" else "line"})
    byte_count = sum(file.stat().st_size for file in paths if file.is_file())
    with tempfile.TemporaryDirectory() as scratch_directory, create_progress_bar("scoring", byte_count, "B") as bar:
        blocks = SourceReader(paths, options, Path(scratch_directory), bar.update).read_text_blocks()
        response = model.perplexity(line for block in blocks for line in block.split("\n"))
    print_response(response, _format_totals(response))
