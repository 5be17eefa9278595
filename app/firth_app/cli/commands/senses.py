"""The `senses` command."""

import click

from firth import Model
from firth.queries.senses.schemas import SensesResponse
from firth_app.cli.options import model_command
from firth_app.cli.output import format_table, print_response


def _format_senses(response: SensesResponse) -> str:
    if not (total := response.total_count):
        click.echo(f"{response.model} does not store the counts of its rare senses. Retrain it for shares.", err=True)
        return format_table([(f"{sense.count:,}", sense.word) for sense in response.results], "><")
    counts = [(sense.count, sense.word) for sense in response.results]
    if unlisted_count := total - sum(sense.count for sense in response.results):
        counts.append((unlisted_count, "(senses outside the vocabulary)"))
    return format_table([(f"{count:,}", f"{count / total:.1%}", label) for count, label in counts], ">><")


@model_command("senses")
@click.argument("word")
def list_senses(model: Model, word: str) -> None:
    """List a word's senses in a sense2vec model, most frequent first."""
    response = model.senses(word)
    print_response(response, lambda: _format_senses(response))
