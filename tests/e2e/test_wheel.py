"""The built wheel, used from a project that has its own `app` package and `trainer` module."""

import configparser
import json
import os
import site
import subprocess
import sys
import sysconfig
import venv
import zipfile

import pytest

from tests.support.helpers import make_topic_text
from tests.support.paths import PROJECT_ROOT
from tests.support.servers import find_free_ports, start_process

pytestmark = pytest.mark.slow

SOURCE_DIRECTORIES = ["firth", "app/firth_app", "trainer/firth_trainer", "models_store/firth_store"]
USER_MODULES = ["app/__init__.py", "app/main.py", "trainer.py", "models_store.py"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("dist")
    command = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", output_directory]
    subprocess.run(command, cwd=PROJECT_ROOT, check=True, capture_output=True)
    [path] = output_directory.iterdir()
    with zipfile.ZipFile(path) as archive:
        yield archive


@pytest.fixture(scope="module")
def bin_directory(wheel, tmp_path_factory):
    """Unpack the wheel into a new virtual environment that borrows this one's dependencies, and add its script."""
    root = tmp_path_factory.mktemp("venv")
    venv.create(root, symlinks=True)
    site_packages = root / sysconfig.get_path("purelib", "venv", {"base": "."})
    wheel.extractall(site_packages)
    # The .pth files in these directories are not processed, so an editable install of Firth is not importable.
    (site_packages / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    entry_points = configparser.ConfigParser()
    entry_points.read(site_packages.glob("firth-*.dist-info/entry_points.txt"))
    module, function = entry_points["console_scripts"]["firth"].split(":")
    script = f"from {module} import {function}\nif __name__ == '__main__':\n    {function}()\n"
    (root / "bin" / "firth").write_text(script)
    return root / "bin"


@pytest.fixture(params=[None, "."], ids=["default_path", "project_on_pythonpath"])
def user_project(request, tmp_path, monkeypatch):
    """Change to a project whose modules each create the file `imported` when they are imported."""
    (tmp_path / "app").mkdir()
    for name in USER_MODULES:
        (tmp_path / name).write_text("open('imported', 'w').close()\nOWNER = 'user'\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    if request.param:
        monkeypatch.setenv("PYTHONPATH", request.param)
    return tmp_path


def run_python(bin_directory, *arguments):
    process = subprocess.run([bin_directory / "python", *arguments], capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_wheel_has_every_file_of_the_four_packages_and_nothing_else(wheel):
    expected = {
        path.relative_to(directory.parent).as_posix()
        for directory in (PROJECT_ROOT / name for name in SOURCE_DIRECTORIES)
        for path in directory.rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    actual = {name for name in wheel.namelist() if not name.partition("/")[0].endswith(".dist-info")}
    assert actual == expected
    assert {"firth_app/explorer/index.html", "firth_app/explorer/static/main.js"} <= actual
    assert {f"{package}/py.typed" for package in ("firth", "firth_app", "firth_trainer", "firth_store")} <= actual


def test_commands_do_not_import_user_modules(bin_directory, user_project):
    script = bin_directory / "firth"
    (user_project / "vectors.txt").write_text("cat 1 0\ndog 1 1\ncar 0 1\n")
    (user_project / "corpus.txt").write_text(make_topic_text(40))
    run_python(bin_directory, script, "import", "vectors.txt", "--name", "pets")
    assert run_python(bin_directory, "-m", "firth", "neighbours", "pets", "cat", "-k", "1") == "0.707  dog\n"
    assert "career-family" in json.loads(run_python(bin_directory, script, "probe", "lists"))["weat"]
    output = run_python(bin_directory, script, "train", "corpus.txt", "--name", "topics", "--algo", "ngram")
    assert output.startswith("Published topics@1")

    [port] = find_free_ports(1)
    with start_process([bin_directory / "python", script, "serve", "--port", port, "--workers", 2], port) as server:
        assert server.client.get("/v1/models/pets/vector?word=dog").json()["vector"] == [1, 1]
        assert server.client.get("/explorer/main.js").status_code == 200
    assert not (user_project / "imported").exists()


def test_user_imports_resolve_to_user_modules(bin_directory, user_project):
    code = """
import firth_app.cli.main, app.main, trainer, models_store
print(app.main.OWNER, trainer.OWNER, models_store.OWNER, firth_app.__file__)
"""
    *owners, firth_app_path = run_python(bin_directory, "-c", code).split(maxsplit=3)
    assert owners == ["user", "user", "user"]
    assert os.path.commonpath([firth_app_path, bin_directory]) == str(bin_directory.parent)
