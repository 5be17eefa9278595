"""Flags must parse identically under every click version that pyproject.toml allows."""

import click
import pytest

from firth_app.cli.flags import iterate_parameters
from firth_app.cli.main import main
from tests.support.helpers import parse_json_output


def test_every_flag_is_boolean():
    """click 8.2 uses a non-boolean `flag_value` as the default whenever `default` is truthy."""
    flags = [option for option in iterate_parameters(main) if isinstance(option, click.Option) and option.is_flag]
    assert flags
    assert [flag.opts for flag in flags if not flag.is_bool_flag] == []


@pytest.mark.parametrize("command", ["similarity", "matrix", "rank"])
def test_arguments_are_words_unless_text_is_given(run_cli, royal_model, command):
    assert "not in the vocabulary" in run_cli(command, "royal", "the king", "queen").stderr
    assert parse_json_output(run_cli(command, "royal", "the king", "queen", "--text", "--json"))["unknown"] == ["the"]
