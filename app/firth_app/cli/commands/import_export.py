"""The `import` and `export` commands."""

from pathlib import Path
from typing import Any

import click

import firth
from firth.errors import summarise_words
from firth.export.exporter import FORMAT_NAMES, UnfitPolicy
from firth.search.index_builder import IndexChoice
from firth.text.tokenizer import TokenizerName
from firth_app.cli.flags import replace_parameters
from firth_app.cli.options import ANY_PATH, choice_option, force_option, model_command, store_command
from firth_app.cli.output import format_index, print_notes, print_response, print_text_options, redirect_report
from firth_store.store import Store


@store_command("import")
@click.argument("file", type=click.Path(allow_dash=True))
@click.option("--name", required=True, help="Name of the model. The import becomes its next version.")
@click.option("--limit", type=click.IntRange(1), metavar="N", help="Import only the first N words.")
@click.option("--words", type=ANY_PATH, help="Word list of a bare matrix.  [default: detected in FILE's directory]")
@click.option("--counts", type=ANY_PATH, help="One word and count per line.  [default: estimated from rank]")
@click.option("--member", help="Archive member to read.")
@click.option("--tensor", help="Tensor to read from a safetensors file.")
@click.option("--encoding", default="utf-8", show_default=True, help="Encoding of the words, word list and counts.")
@choice_option("--tokenizer", TokenizerName, "Tokenizer for the texts in queries.", "words")
@click.option("--language", metavar="LANG", help="Language of the words. With tr or az, queries lower-case I to ı.")
@choice_option("--index", IndexChoice, "Search index; auto is exact if words x dim is at most 10 million.", "auto")
def import_vectors(file: str, name: str, store: Store, **options: Any) -> None:
    """Import another tool's vectors as a new version.

    FILE is word2vec (text or binary), GloVe, fastText (.vec or .bin), or .npy or safetensors with a word list.
    It may be compressed (.gz, .bz2, .xz) or in a .zip or .tar archive; - is standard input.

    For a model2vec or sentence-transformers static model, FILE is its directory or hf://OWNER/NAME[@REVISION].
    """
    result = firth.import_vectors(file, name, store=store.root, **options)
    print_notes(result.notes)
    shape = f"{result.words:,} words x {result.dim}{' with subwords' if result.subwords else ''}"
    search = format_index(result.index)
    origin = f"{result.format} at revision {result.revision[:12]}" if result.revision else result.format
    print_response(result, f"Imported {result.model}: {shape} from {origin}; search is {search}")


@model_command("export")
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--format",
    type=click.Choice(FORMAT_NAMES),
    help="Output format.  [default: by FILE's suffix: .bin, .txt, .vec, .npy, .safetensors or .tsv]",
)
@choice_option("--unfit", UnfitPolicy, "Handling of words whose whitespace the format cannot represent.", "refuse")
@force_option
def export_vectors(model: firth.Model, file: Path, format: str | None, unfit: UnfitPolicy, force: bool) -> None:
    """Export a version's vectors in another tool's format.

    A FILE ending in .gz, .bz2 or .xz is compressed. Sparse vectors are written as .npz or .mtx, and Brown clusters
    as a paths file of any name.

    With --format model2vec, FILE is a directory, which model2vec and sentence-transformers load.
    """
    result = model.export(file, format, unfit=unfit, force=force)
    actions = {"Skipped": result.skipped, "Wrote '_' for the whitespace in": list(result.changed)}
    print_notes(f"{action} {summarise_words(words)}." for action, words in actions.items() if words)
    if model.embeddings.subwords and result.format != "fasttext-bin":
        click.echo("The subwords are not in this file; --format fasttext-bin keeps them.", err=True)
    print_notes(map(replace_parameters, result.notes))
    print_text_options(model)
    files = " and ".join(filter(None, (result.file, result.word_list, result.column_list)))
    with redirect_report(file):
        print_response(result, f"Wrote {result.words:,} words of {model.ref} to {files} as {result.format}")
