"""What a Python program sees on its terminal while the library works."""

import os
import pty
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from tests.support.helpers import make_topic_text
from tests.support.servers import FIRTH_COMMAND

pytestmark = pytest.mark.slow

PROGRAM = """
import logging
from pathlib import Path
import firth
from firth.text.word_list_files import read_words
from firth_store.store import Store
from firth_trainer.train import train

def run_operations():
    read_words(Path("names.txt"))
    firth.import_vectors("vectors.txt", "pets")
    train([Path("corpus.txt")], "topics", {"dim": 4, "epochs": 1, "threads": 1, "device": "cpu"}, Store())
    print("<end>", end="", flush=True)

run_operations()
logging.basicConfig(level=logging.INFO)
run_operations()
logging.getLogger("firth").setLevel(logging.ERROR)
run_operations()
"""


def run_on_terminal(command, directory):
    """Run `command` with a pseudo-terminal as its output, where progress bars are enabled, and return that output."""
    (directory / "names.txt").write_text("Name\nAnn\n")
    (directory / "vectors.txt").write_text("cat 1 0\ndog 1 1\n")
    (directory / "corpus.txt").write_text(make_topic_text(200))
    reader, writer = pty.openpty()
    termios.tcsetwinsize(writer, (24, 100))
    output = b""
    with subprocess.Popen(command, cwd=directory, stdout=writer, stderr=writer) as process:
        os.close(writer)
        with suppress(OSError):  # Linux raises EIO once the process has closed the terminal.
            while chunk := os.read(reader, 4096):
                output += chunk
    os.close(reader)
    assert process.returncode == 0, output
    return output.decode()


def test_library_output_follows_logger_level(tmp_path):
    output = run_on_terminal([sys.executable, "-c", PROGRAM], tmp_path)
    default_output, info_output, silenced_output, _ = output.split("<end>")
    assert "'Name'" in default_output  # The warning about the skipped header.
    assert "epoch 1/1" not in default_output
    assert "INFO:firth:epoch 1/1" in info_output
    assert "%|" not in output.replace(" ", "")  # No progress bar.
    assert silenced_output == ""


def test_command_shows_progress_bars_and_log_lines(tmp_path):
    output = run_on_terminal([*FIRTH_COMMAND, "train", "corpus.txt", "--name", "m", "--epochs", "1"], tmp_path)
    assert "training   0% |" in output
    assert "epoch 1/1" in output
