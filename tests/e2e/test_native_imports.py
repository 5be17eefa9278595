"""How FAISS and torch are imported, checked in fresh interpreters."""

import subprocess
import sys

import pytest


@pytest.mark.slow
def test_distance_query_does_not_import_torch(royal_model):
    code = "import sys, firth; firth.open('royal').distance('king', 'queen'); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_disable_faiss_threading_waits_for_concurrent_import():
    code = """
import sys, threading
from firth.utils.concurrency import disable_faiss_threading
threading.Thread(target=__import__, args=["faiss"]).start()
while "faiss" not in sys.modules:
    pass
disable_faiss_threading()
assert sys.modules["faiss"].omp_get_max_threads() == 1
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
