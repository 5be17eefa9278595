"""`firth remove`, `firth prune` and `firth unalias`."""

import shutil

import pytest
from click.testing import CliRunner

import firth
from firth_app.cli.main import main
from tests.support.helpers import parse_json_output
from tests.support.stores import publish_versions


@pytest.mark.parametrize(("reply", "remaining"), [("y\n", [2]), ("n\n", [1, 2]), ("\n", [1, 2]), ("", [1, 2])])
@pytest.mark.parametrize("command", [["remove", "m@1"], ["prune", "--keep", "1"]])
def test_deletion_requires_confirmation(store, command, reply, remaining):
    publish_versions(count=2)
    result = CliRunner().invoke(main, command, input=reply)
    assert "Delete m@1 (" in result.stderr
    assert store.list_versions("m") == remaining
    assert result.exit_code == (0 if reply == "y\n" else 1)
    assert ("--yes" in result.stderr) == (not reply)


def test_dry_run_deletes_nothing(run_cli, store):
    model = publish_versions(count=2)
    output = parse_json_output(run_cli("remove", "m@2", "--dry-run", "--json"))
    assert output["versions"] == ["m@2"]
    assert not output["deleted"]
    assert store.list_versions("m") == [1, 2]
    assert output["size"] == sum(path.stat().st_size for path in model.version.directory.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["m"], "such as m@3, or add --all"),
        (["m@1", "--all"], "--all takes a name"),
        (["m@1", "m@9"], "m@9 does not exist"),
        (["m@1", "m@2"], "firth unalias m@prod"),
        (["m@prod"], "has the alias prod"),
        (["m", "--all"], "has the alias prod"),
        (["../m", "--all"], "not a model name"),
    ],
)
def test_rejected_removal_deletes_nothing(run_cli, store, arguments, message):
    publish_versions(count=3)
    store.set_alias("m@2", "prod")
    result = run_cli("remove", "--yes", *arguments)
    assert result.exit_code == 1
    assert message in result.stderr
    assert store.list_versions("m") == [1, 2, 3]


def test_remove_all_after_unalias_keeps_numbers_reserved(run_cli, store, bias_model):
    firth.alias("society", "prod", limits={"lean": 9})
    assert "Plain society means society@1" in run_cli("unalias", "society@prod", "--yes").stdout
    shutil.rmtree(store.root / "society" / "claims")  # Simulate a store that was copied without its claims.
    assert run_cli("remove", "society", "--all", "--yes").exit_code == 0
    assert store.list_names() == []
    assert [*store.read_gates("society")] == ["prod"]
    assert list(store.root.glob("society/notes/*")) == []
    assert list(store.ensure_scratch_directory().iterdir()) == []
    assert publish_versions("society").ref == "society@2"
