"""Writers of sparse vectors (SciPy and Matrix Market) and of Brown clusters (paths files)."""

import re
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from firth.algorithms.brown import BrownModel
from firth.algorithms.document_model import DocumentModel
from firth.algorithms.term_context import TermContextModel
from firth.core.embeddings import Embeddings
from firth.errors import InputError
from firth_store.sparse import SparseMatrix
from firth_store.vocabulary import Vocabulary

_VECTOR_SUFFIXES = {".bin", ".mtx", ".npy", ".npz", ".safetensors", ".vec", ".w2v"}


class SparseExport(NamedTuple):
    """The files to write for a version that has no dense vectors."""

    format: str
    write: Callable[[BinaryIO], object]  # writes the main file
    label_files: dict[str, Vocabulary]  # the row and column labels, by the suffix of their side file


def plan_sparse_export(embeddings: Embeddings, suffix: str, format: str | None) -> SparseExport:
    """Choose how to export a version that has sparse vectors or Brown clusters.

    Args:
        embeddings: The version to export.
        suffix: The output file's suffix, which selects the format if `format` is None.
        format: The requested format.

    Raises:
        InputError: The format or the suffix is not suitable for this version.
    """
    ref = embeddings.ref
    if "clusters" in embeddings.abilities:
        if format not in (None, "paths"):
            raise InputError(f"{ref} has clusters and no vectors. Omit `format` to get its paths file.")
        if format is None and suffix in _VECTOR_SUFFIXES:
            raise InputError(f"{ref} has no vectors for a {suffix} file. For its clusters, name a .txt file.")
        return SparseExport("paths", lambda file: _write_paths(embeddings, file), {})
    from scipy.io import mmwrite
    from scipy.sparse import save_npz

    table = embeddings.vectors
    assert isinstance(table, SparseMatrix)
    writers = {"npz": save_npz, "mtx": lambda file, csr: mmwrite(file, csr, symmetry="general")}
    if (name := format or suffix[1:]) not in writers:
        raise InputError(
            f"{ref} has sparse vectors of {table.dim:,} dimensions, which need a sparse format. "
            f"{'Omit `format`, and name' if format else 'Name'} a file that ends in .npz, for SciPy, "
            "or .mtx, for Matrix Market."
        )
    if "documents" in embeddings.abilities:
        columns = embeddings.get_algorithm("documents", DocumentModel).ids
    else:
        columns = embeddings.get_algorithm("explain", TermContextModel).context_names
    label_files = {".words.txt": embeddings.words, ".columns.txt": columns}
    return SparseExport(name, lambda file: writers[name](file, table.csr), label_files)


def format_lines(strings: Vocabulary) -> list[str]:
    """Return `strings` with tabs and line breaks, which a document id may contain, replaced by spaces."""
    return [re.sub(r"[\t\n\r]", " ", string) for string in strings.get_first_words(len(strings))]


def _write_paths(embeddings: Embeddings, file: BinaryIO) -> None:
    """Write the format of Liang's `wcluster`: tab-separated bits, word and count, ordered by cluster."""
    model, words = embeddings.get_algorithm("clusters", BrownModel), format_lines(embeddings.words)
    for row in model.clusters.argsort(kind="stable").tolist():
        file.write(f"{model.get_bits(row)}\t{words[row]}\t{embeddings.counts[row]}\n".encode())
