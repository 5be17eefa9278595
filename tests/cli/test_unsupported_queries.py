"""Commands explain that a model's algorithm does not support them."""

import pytest

from tests.support.algorithm_store import ALGORITHMS
from tests.support.algorithm_store import algorithm_store as algorithm_store


@pytest.mark.parametrize("name", ["brown", "ppmi", "dbow"])
def test_commands_that_need_dense_vectors_report_unsupported_query(algorithm_store, run_cli, topic_corpus, name):
    for command in (["debias"], ["compress"], ["bias"], ["align", "sgns"], ["train", topic_corpus, "--from"]):
        result = run_cli(*command, name)
        assert result.exit_code == 1, command
        assert "It supports:" in result.stderr, command
    assert algorithm_store.list_names() == ALGORITHMS
