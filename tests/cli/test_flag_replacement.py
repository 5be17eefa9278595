"""The command prints the Python parameters in library messages as flags."""

import logging
import threading

import pytest

import firth
from firth.utils.progress import log_progress, log_warning
from firth_app.cli.flags import replace_parameters
from firth_app.cli.main import main


@pytest.mark.parametrize(
    ("command", "message", "expected"),
    [
        ("train", "Lower `min_count`.", "Lower --min-count."),
        ("train", 'Remove `parent`, or use `mode="dm"`.', "Remove --from, or use --mode dm."),
        ("train", "Use `algo='lsa'` with `sample=0`.", "Use --algo lsa with --sample 0."),
        ("train", "The parent's `dim` isn't the child's `window`.", "The parent's --dim isn't the child's --window."),
        ("train", "`dim`'s value, `window`'s value", "--dim's value, --window's value"),
        ("export", "Use `force=True`.", "Use --force."),
        ("align", "Use `refine=False`.", "Use --no-refine."),
        ("remove", "Add `all_versions=True`.", "Add --all."),
        ("similar", "Give `id`.", "Give --id."),
        ("plot", "Lower `k`.", "Lower --k."),
        ("probe", "Raise `permutations`.", "Raise --permutations."),
        ("neighbours", "Train it with `train_words=True`.", "Train it with --train-words."),
    ],
)
def test_parameter_is_replaced_by_flag(command, message, expected):
    assert replace_parameters(message, main.commands[command], main) == expected


@pytest.mark.parametrize(
    "message",
    [
        "Run `firth import`, or set the alias `prod`.",
        "Too many `words`.",  # a positional argument of this command, although others have --words
        "`exact=False` has no flag.",
        "'`force`' is not in the vocabulary.",
        '"it\'s `force`" is not in the vocabulary.',
    ],
)
def test_other_backticked_text_is_unchanged(message):
    assert replace_parameters(message, main.commands["neighbours"], main) == message


def test_errors_and_log_lines_of_all_threads_name_flags(run_cli, monkeypatch):
    def log_and_fail(*_, **__):
        log_progress("Reading 100% of `limit`.")
        thread = threading.Thread(target=log_warning, args=["Set `encoding`."])
        thread.start()
        thread.join()
        raise firth.InputError("Choose a `member`.")

    monkeypatch.setattr(firth, "import_vectors", log_and_fail)
    result = run_cli("import", "vectors.zip", "--name", "m")
    assert result.stderr == "Reading 100% of --limit.\nSet --encoding.\nError: Choose a --member.\n"


def test_command_restores_logger_configuration(run_cli):
    assert run_cli("show", "missing").exit_code == 1
    logger = logging.getLogger("firth")
    assert (logger.handlers, logger.level, logger.propagate) == ([], logging.NOTSET, True)
