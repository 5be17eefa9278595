"""Imports and exports that involve another process."""

import shlex
import subprocess
import sys

import pytest
from gensim.models import FastText, Word2Vec

import firth
from tests.support.output_files import output_directory as output_directory
from tests.support.servers import FIRTH_COMMAND
from tests.support.vector_files import PET_MATRIX, PET_VECTORS, make_word2vec_binary
from tests.support.vector_files import import_file as import_file


@pytest.mark.slow
@pytest.mark.parametrize(("model_class", "has_subwords"), [(Word2Vec, False), (FastText, True)])
def test_suggested_gensim_conversion_command_works(run_cli, import_file, tmp_path, model_class, has_subwords):
    model = model_class([list(PET_VECTORS)] * 5, vector_size=4, **{"bucket": 50} if has_subwords else {})
    model.save(str(path := tmp_path / "my model.model"))
    _, *arguments = shlex.split(run_cli("import", path, "--name", "m").stderr.splitlines()[-1])
    subprocess.run([sys.executable, *arguments], cwd=tmp_path, check=True)
    vectors, result = import_file(None, "vectors.bin")
    assert vectors["cat"] == pytest.approx(model.wv["cat"].tolist(), abs=1e-7)
    assert result.subwords == has_subwords


def test_import_from_stdin():
    subprocess.run([*FIRTH_COMMAND, "import", "-", "--name", "m"], input=make_word2vec_binary(), check=True)
    assert firth.open("m").vectors.tolist() == PET_MATRIX.tolist()


def test_standard_output_carries_only_the_export(royal_model, output_directory):
    royal_model.export(expected := output_directory / "v.vec")
    command = [*FIRTH_COMMAND, "export", "royal", "/dev/stdout", "--format", "word2vec-text"]
    assert subprocess.run(command, capture_output=True, check=True).stdout == expected.read_bytes()
    with (log := output_directory / "log").open("wb", buffering=0) as redirected:
        redirected.write(b"before\n")
        subprocess.run([*command, "--force"], stdout=redirected, check=True)
        redirected.write(b"after\n")
    assert log.read_bytes() == b"before\n" + expected.read_bytes() + b"after\n"
