"""Fixtures and settings shared by all tests."""

import gc
import os
import shutil

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

import firth
from firth_app.cli.main import main
from firth_store.store import Store
from tests.support.bias_model import build_biased_vectors
from tests.support.helpers import make_topic_text

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")

# Inherited by child processes, including those that import a dependency without importing Firth.
os.environ.update(ORT_DISABLE_TELEMETRY="1", AWS_EC2_METADATA_DISABLED="true")

HAS_GPU = shutil.which("nvidia-smi") is not None
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"  # Read when the kernels are first imported.


def pytest_collection_finish():
    gc.freeze()  # Otherwise every full collection traverses all imported modules.


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Every test gets an empty default store, so none can touch the user's own."""
    monkeypatch.setenv("FIRTH_STORE", str(tmp_path / "store"))
    return Store()


@pytest.fixture
def run_cli():
    """Run the command in process. An unexpected exception, which users would see as a traceback, fails the test."""
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def topic_corpus(tmp_path):
    path = tmp_path / "topics.txt"
    path.write_text(make_topic_text())
    return path


@pytest.fixture
def royal_model(store):
    """A model small enough to verify by hand. Its axes are royalty, gender and fruit."""
    vectors = {
        "man": [0, 1, 0],
        "woman": [0, -1, 0],
        "king": [3, 4, 0],
        "queen": [3, -4, 0],
        "apple": [0, 0, 2],
        "Apple": [1, 0, 1],
        "new_york": [1, 0, 0],
        "km/h": [-1, 0, 0],
    }
    return firth.publish("royal", list(vectors), list(vectors.values()))


@pytest.fixture
def noise_model(store):
    """2,000 random vectors whose norms span two orders of magnitude."""
    vectors = np.random.default_rng(0).normal(size=(2000, 24)) * np.linspace(0.1, 9, 2000)[:, None]
    return firth.publish("noise", [f"w{row}" for row in range(2000)], vectors)


@pytest.fixture
def bias_model(store):
    """A model with known biases; see tests/support/bias_model.py."""
    table = build_biased_vectors()
    return firth.publish("society", list(table), list(table.values()))
