"""Chooses the index type of a new version, and writes the index into its draft."""

import subprocess
import sys
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import TypeAdapter

from firth.errors import FirthError
from firth.search import flat_index
from firth.search.ivf_builder import build_ivf_index
from firth.search.ivf_index import IvfIndex
from firth.search.ivf_tuner import tune_ivf_index
from firth.search.scoring import compute_inverse_norms, compute_sparse_norms
from firth.utils.progress import log_progress
from firth_store.draft import Draft
from firth_store.manifest import IndexRecord
from firth_store.matrix import DenseMatrix
from firth_store.sparse import CSR_ARRAY_NAMES, SparseMatrix

INDEX_FILE = "index.faiss"
INVERSE_NORMS_ARRAY = "reciprocal-lengths"
INVERTED_ARRAY = "inverted"
INDEX_FILES = (INDEX_FILE, f"{INVERSE_NORMS_ARRAY}.npy", *(f"{INVERTED_ARRAY}.{name}.npy" for name in CSR_ARRAY_NAMES))
IndexChoice = Literal["auto", "exact", "approximate"]

_MAX_EXACT_ELEMENTS = 10_000_000  # An exact search of this size takes under 1 ms.
_MIN_IVF_WORDS = 2_000
_MIN_QUANTISED_IVF_WORDS = 20_000
_RECORD_ADAPTER: TypeAdapter[IndexRecord | None] = TypeAdapter(IndexRecord | None)


def build_index(draft: Draft, choice: IndexChoice) -> IndexRecord | None:
    """Write the search index for the dense vectors in `draft`.

    Returns:
        The manifest's index record, or None if searches are to scan the stored vectors.

    Raises:
        FirthError: torch is loaded, so the index was built in a subprocess, and that subprocess failed.
    """
    draft.mark_derived(INDEX_FILE, f"{INVERSE_NORMS_ARRAY}.npy")
    if "torch" not in sys.modules:
        return _write_index(draft.directory, choice)
    # The OpenMP runtimes of torch and FAISS crash in one process on macOS (pytorch/pytorch#149201).
    code = f"import sys, {__name__} as m; print(m._RECORD_ADAPTER.dump_json(m._write_index(*sys.argv[1:])).decode())"
    command = [sys.executable, "-P", "-c", code, str(draft.directory), choice]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    if child.returncode:
        reason = child.stderr.strip().rpartition("\n")[2] or f"its process exited with status {child.returncode}"
        raise FirthError(f"The index was not built: {reason}")
    return _RECORD_ADAPTER.validate_json(child.stdout)


def build_inverted_index(draft: Draft, matrix: SparseMatrix) -> None:
    """Write the transpose and the inverse row norms of the sparse `matrix` into `draft`."""
    draft.mark_derived(*INDEX_FILES)
    norms = compute_sparse_norms(matrix.csr)
    with np.errstate(over="ignore"):
        draft.add_array(INVERSE_NORMS_ARRAY, (1 / np.where(norms > 0, norms, np.nan)).astype(np.float32))
    draft.add_sparse(INVERTED_ARRAY, matrix.csr.T)


def _write_index(directory: Path | str, choice: IndexChoice) -> IndexRecord | None:
    matrix = DenseMatrix.load(Path(directory), "vectors")
    inverse_norms = compute_inverse_norms(matrix)
    np.save(Path(directory, f"{INVERSE_NORMS_ARRAY}.npy"), inverse_norms)
    is_quantised = matrix.scales is not None  # A float16 flat index would be larger than such vectors.
    is_large = matrix.values.size > _MAX_EXACT_ELEMENTS or (is_quantised and len(matrix) >= _MIN_QUANTISED_IVF_WORDS)
    use_ivf = is_large if choice == "auto" else choice == "approximate"
    if use_ivf and inverse_norms.dtype == np.float32 and np.isfinite(inverse_norms).sum() >= _MIN_IVF_WORDS:
        log_progress(f"Building and tuning the index of {len(matrix):,} words")
        index, kind, cluster_ids = build_ivf_index(matrix, inverse_norms)
        if tunings := tune_ivf_index(IvfIndex(index, matrix, inverse_norms), cluster_ids):
            _save_index(index, Path(directory, INDEX_FILE))
            return IndexRecord(kind=kind, exact=False, recall=tunings["word"].recall, efforts=tunings)
    if is_quantised:
        return None
    _save_index(flat_index.build_flat_index(matrix), Path(directory, INDEX_FILE))
    return IndexRecord(kind=flat_index.KIND, exact=True, recall=1.0)


def _save_index(index: Any, path: Path) -> None:
    import faiss

    with path.open("wb") as file:  # With a Python file object, a full disk raises OSError.
        faiss.write_index(index, faiss.PyCallbackIOWriter(file.write))  # type: ignore[attr-defined]
