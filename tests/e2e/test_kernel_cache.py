"""Cached Numba kernels follow the installed source, and training does not need a writable cache."""

import ast
import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest

import firth_trainer
from firth_trainer.numba_utils.jit import kernel

PACKAGE_DIRECTORY = Path(firth_trainer.__file__).parent
KERNEL_MODULE = """
from firth_trainer.constants import STEP
from firth_trainer.numba_utils.jit import kernel

@kernel
def add_step(value):
    return value + STEP

print(add_step(1), len(add_step.stats.cache_hits))
"""


@pytest.mark.slow
def test_a_changed_constant_in_another_file_recompiles_the_kernel(tmp_path):
    package = tmp_path / "firth_trainer"
    shutil.copytree(PACKAGE_DIRECTORY, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "example.py").write_text(KERNEL_MODULE)

    def run_kernel(step):
        (package / "constants.py").write_text(f"STEP = {step}")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-m", "firth_trainer.example"]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    # The result, then the number of cache hits.
    assert [run_kernel(step) for step in (1, 1, 100)] == [["2", "0"], ["2", "1"], ["101", "0"]]
    assert len(list((tmp_path / "cache").rglob("*.nbc"))) == 1


@pytest.mark.parametrize(
    ("method", "error_number"),
    [
        ("_CacheLocator.ensure_cache_path", errno.EROFS),
        ("IndexDataCacheFile._open_for_write", errno.ENOSPC),
        ("IndexDataCacheFile._load_index", errno.EACCES),
    ],
)
def test_a_kernel_runs_without_a_usable_cache(monkeypatch, method, error_number):
    monkeypatch.setattr(f"numba.core.caching.{method}", Mock(side_effect=OSError(error_number, "simulated")))
    assert kernel(lambda value: value + 1)(1) == 2


def test_kernels_use_no_names_from_packages_outside_the_source_digest():
    kernel_count = 0
    for path in PACKAGE_DIRECTORY.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom)]
        external_names = {
            alias.asname or alias.name
            for node in imports
            if node.module.partition(".")[0] in {"firth", "firth_store"}
            for alias in node.names
        }
        for function in (node for node in nodes if isinstance(node, ast.FunctionDef)):
            if {"kernel", "inlined"} & set(map(ast.unparse, function.decorator_list)):
                kernel_count += 1
                names = {node.id for line in function.body for node in ast.walk(line) if isinstance(node, ast.Name)}
                assert not names & external_names, f"{path}: {function.name}"
    assert kernel_count > 20
