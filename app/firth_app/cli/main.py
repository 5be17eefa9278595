"""The root command group, which converts exceptions into messages and exit codes."""

import errno
from typing import Any

import click

from firth import FirthError, LimitError
from firth_app.cli.commands.align import align_version, translate_word
from firth_app.cli.commands.bias import audit_bias
from firth_app.cli.commands.compare import compare_versions, print_word_path
from firth_app.cli.commands.compress import compress_version
from firth_app.cli.commands.counts import explain_similarity, list_columns, print_cluster
from firth_app.cli.commands.debias import debias_version
from firth_app.cli.commands.demo import run_demo
from firth_app.cli.commands.documents import find_similar_documents, list_documents
from firth_app.cli.commands.evaluate import evaluate_model
from firth_app.cli.commands.import_export import export_vectors, import_vectors
from firth_app.cli.commands.in_context import in_context_group
from firth_app.cli.commands.index import index_records
from firth_app.cli.commands.language_model import fill_blank, list_contexts, measure_perplexity, print_probability
from firth_app.cli.commands.neighbours import list_neighbours, solve_analogy
from firth_app.cli.commands.plot import plot_map
from firth_app.cli.commands.probe import probe_group
from firth_app.cli.commands.remove import prune_store, remove_alias, remove_versions
from firth_app.cli.commands.replicate import pull_versions, push_versions
from firth_app.cli.commands.search import list_duplicates, search_records
from firth_app.cli.commands.senses import list_senses
from firth_app.cli.commands.serve import serve_store
from firth_app.cli.commands.similarity import find_outlier, print_distance, print_matrix, print_similarity, rank_texts
from firth_app.cli.commands.train import list_phrases, train_model
from firth_app.cli.commands.versions import list_models, set_alias, show_version, verify_versions
from firth_app.cli.commands.vocabulary import list_vocabulary, print_vector, write_synonyms
from firth_app.cli.flags import get_commands, iterate_parameters, replace_parameters
from firth_app.cli.output import format_note
from firth_app.cli.reporting import report_to_stderr

# In the order of --help.
_COMMANDS = [
    *(run_demo, train_model, list_phrases, import_vectors, index_records, serve_store),
    *(list_neighbours, solve_analogy, print_similarity, print_distance, print_matrix, rank_texts, find_outlier),
    *(print_vector, list_vocabulary, write_synonyms, explain_similarity, list_columns, print_cluster),
    *(search_records, list_duplicates, find_similar_documents, list_documents, list_senses),
    *(fill_blank, list_contexts, print_probability, measure_perplexity, in_context_group),
    *(compare_versions, print_word_path, align_version, translate_word, plot_map),
    *(evaluate_model, audit_bias, probe_group, debias_version),
    *(list_models, show_version, set_alias, remove_alias, verify_versions, remove_versions, prune_store),
    *(push_versions, pull_versions, export_vectors, compress_version),
]
_COMMAND_ALIASES = {"neighbors": "neighbours"}
_CONTEXT_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


class _BiasLimitError(click.ClickException):
    exit_code = 3  # Lets a script distinguish a model that exceeds its limits from a failed command.


class _FirthGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # click would sort them alphabetically.

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return super().get_command(ctx, _COMMAND_ALIASES.get(cmd_name, cmd_name))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except LimitError as error:
            raise _BiasLimitError(format_note(str(error))) from error
        except FirthError as error:
            raise click.ClickException(replace_parameters(str(error))) from error
        except MemoryError as error:
            remedy = "Use fewer words (--min-count, --limit) or a lower --dim or --window."
            raise click.ClickException(f"Out of memory. {remedy}") from error
        except OSError as error:
            if error.errno == errno.EPIPE:  # The reader closed the pipe, as `head` does; click exits silently.
                raise
            prefix = f"{error.filename}: " if error.filename else ""
            remedy = "Check the path, its permissions and the free disk space."
            raise click.ClickException(f"{prefix}{error.strerror or error}. {remedy}") from error


@click.group(cls=_FirthGroup, context_settings=_CONTEXT_SETTINGS, commands=_COMMANDS)
@click.version_option(package_name="firth")
@click.pass_context
def main(context: click.Context) -> None:
    """Train or import word vectors, store them as immutable versions, and query or serve them.

    A REF is NAME, NAME@3, NAME@latest or NAME@ALIAS.
    """
    commands = get_commands(context)
    context.with_resource(report_to_stderr(commands))
    for option in iterate_parameters(commands[0]):  # Some help texts are the library's field descriptions.
        if isinstance(option, click.Option) and option.help:
            option.help = replace_parameters(option.help, *commands)
