"""`import firth` and the client load only the modules that they need."""

import subprocess
import sys

import pytest

import firth

HEAVY_PACKAGES = {"faiss", "scipy", "torch", "numba", "matplotlib", "onnxruntime", "simplemma", "fastapi"}
REMOTE_QUERY = """
import httpx
body = {"model": "m@1", "spellings": {}, "from_subwords": [], "unknown": [], "results": [], "exact": True}
client = firth.Client(transport=httpx.MockTransport(lambda request: httpx.Response(200, json=body)))
assert client.open("m").neighbours("word").model == "m@1"
"""


def list_imported_modules(code):
    """Return the modules that are loaded after `import firth` and `code` run in a new interpreter."""
    script = f"import sys, firth\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def select_own_modules(modules):
    return {module for module in modules if module.startswith("firth")}


def test_import_loads_only_exceptions():
    modules = list_imported_modules("")
    assert select_own_modules(modules) == {"firth", "firth.errors", "firth_store", "firth_store.errors"}
    assert not modules & {"numpy", "pydantic", "httpx"}


def test_client_loads_only_schemas():
    modules = list_imported_modules("firth.Client().open('m')")
    assert len(select_own_modules(modules)) <= 40
    assert not modules & {"numpy", *HEAVY_PACKAGES}


def test_remote_query_loads_only_its_own_family():
    modules = list_imported_modules(REMOTE_QUERY)
    assert len(select_own_modules(modules)) <= 100
    assert "firth.queries.vectors.neighbours" in modules
    assert not modules & {"firth.queries.bias.audit", "firth.model", "firth.operations", *HEAVY_PACKAGES}


@pytest.mark.slow
def test_registering_every_query_loads_no_heavy_package():
    modules = list_imported_modules("from firth.queries.registry import list_specs; list_specs()")
    assert "firth.queries.bias.audit" in modules
    assert not modules & HEAVY_PACKAGES


def test_every_public_name_resolves():
    assert [getattr(firth, name).__name__ for name in firth.__all__] == firth.__all__
    assert set(firth.__all__) <= set(dir(firth))


def test_unknown_name_raises_attribute_error():
    with pytest.raises(AttributeError, match="'firth' has no attribute 'opne'"):
        _ = firth.opne
