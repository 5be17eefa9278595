"""Scans of a segment's PQ codes with FAISS FastScan, which give candidates and their approximate scores."""

from functools import cached_property
from typing import Any

import numpy as np

from firth.collection.dense import builder
from firth.collection.dense.quantizer import CENTROID_COUNT, DIMS_PER_BYTE, ProductQuantizer
from firth.search.cluster_selector import Floats, Indices
from firth.search.ivf_builder import pack_inverted_lists
from firth.search.ivf_index import PER_QUERY_IMPLEMENTATION
from firth_store.version import Version

Candidates = tuple[Indices, Floats]  # passages and their scores

_CODES_PER_BLOCK = 32


class CodeTable:
    """The stored codes and clusters of a segment whose vectors have the shape (`passage_count`, `dim`).

    Raises:
        DamagedVersionError: An array has the wrong shape, or a value that is out of range.
    """

    def __init__(self, version: Version, prefix: str, passage_count: int, dim: int) -> None:
        import faiss

        self.faiss: Any = faiss  # Its type stubs omit the low-level functions.
        self.codes = version.load_array(prefix + builder.CODES_ARRAY)
        self.cluster_ids = version.load_array(prefix + builder.CLUSTERS_ARRAY, np.int16, passage_count)
        self.centroids = version.load_array(prefix + builder.CENTROIDS_ARRAY)
        table, code_size = version.load_array(prefix + builder.QUANTIZER_ARRAY), -(-dim // DIMS_PER_BYTE)
        is_valid = (
            self.codes.dtype == np.uint8
            and table.dtype == self.centroids.dtype == np.float32
            and self.codes.shape == (passage_count, code_size)
            and table.shape == (code_size * DIMS_PER_BYTE, 2 + CENTROID_COUNT)
            and self.centroids.shape[1:] == (dim,)
            and 0 <= self.cluster_ids.max() < len(self.centroids)
            and 0 <= table[:, 0].min() <= table[:, 0].max() < dim
            and np.abs(table[:, 1:]).max() <= 2
            and np.abs(self.centroids).max() <= 2
        )
        if not is_valid:
            raise version.make_damaged_error(f"the {prefix}dense.* files do not match its vectors")
        self.quantizer = ProductQuantizer.from_table(table)
        # The root mean square distance of a cluster's unit vectors from their mean, and its share in each position.
        self.radii = np.sqrt(np.maximum(1 - np.vecdot(self.centroids, self.centroids), 0))
        variances = self.quantizer.centroids.var(axis=1).ravel() + 1e-20
        self.deviations = np.sqrt(variances / variances.sum())
        self._shape = len(table), 2 * code_size  # FAISS's d and M

    @cached_property
    def inverted_file(self) -> Any:
        """A `faiss.IndexIVFPQFastScan` of all nonzero passages. Packing it takes less time than verifying the files."""
        faiss, (dim, subspace_count) = self.faiss, self._shape
        unused_quantizer = faiss.IndexFlatIP(dim)
        ivfpq = faiss.IndexIVFPQ(
            unused_quantizer, dim, len(self.centroids), subspace_count, 4, faiss.METRIC_INNER_PRODUCT
        )
        faiss.copy_array_to_vector(self.quantizer.centroids.ravel(), ivfpq.pq.centroids)
        ivfpq.by_residual, ivfpq.is_trained = False, True  # A subset's codes can then be scanned without clusters.
        index = pack_inverted_lists(ivfpq, self.codes, self.cluster_ids, _CODES_PER_BLOCK)
        index.implem = PER_QUERY_IMPLEMENTATION
        faiss.add_to_referenced_objects(index, unused_quantizer)
        return index

    def pack_codes(self, passages: Indices) -> Any:
        """Return a `faiss.IndexPQFastScan` of `passages`."""
        faiss = self.faiss
        flat = faiss.IndexPQ(*self._shape, 4, faiss.METRIC_INNER_PRODUCT)
        faiss.copy_array_to_vector(self.quantizer.centroids.ravel(), flat.pq.centroids)
        flat.is_trained, flat.ntotal = True, len(passages)
        flat.codes.resize(size := len(passages) * self.codes.shape[1])
        destination = faiss.rev_swig_ptr(flat.codes.data(), size).reshape(len(passages), -1)
        self.codes.take(passages, axis=0, out=destination, mode="clip")  # The default mode would copy twice.
        index = faiss.IndexPQFastScan(flat)
        index.orig_codes = None  # This points into `flat`, which is freed on return.
        return index

    def scan_packed(self, packed: Any, passages: Indices, query: Floats, count: int) -> Candidates:
        """Return the best `count` of `passages`, best first. `packed` is the result of `pack_codes(passages)`."""
        count, pointer = min(count, len(passages)), self.faiss.swig_ptr
        positions, scores = np.empty(count, np.int64), np.empty(count, np.float32)
        packed.search_c(1, pointer(query), count, pointer(scores), pointer(positions))
        positions, scores = _remove_padding(positions, scores)
        return passages.take(positions), scores

    def create_selector(self, passages: Indices) -> Any:
        """Return a `faiss.IDSelector` that admits only `passages`."""
        mask = np.zeros(len(self.codes), bool)
        mask[passages] = True
        return self.faiss.IDSelectorBitmap(np.packbits(mask, bitorder="little"))

    def scan_clusters(self, clusters: Indices, selector: Any, query: Floats, count: int) -> Candidates:
        """Return the best `count` passages in `clusters` that `selector` admits (None admits all), best first."""
        params, pointer = self.faiss.SearchParametersIVF(), self.faiss.swig_ptr
        params.nprobe, params.sel = len(clusters), selector
        passages, scores = np.empty(count, np.int64), np.empty(count, np.float32)
        self.inverted_file.search_preassigned_c(
            1, pointer(query), count, pointer(clusters), None, pointer(scores), pointer(passages), False, params
        )
        return _remove_padding(passages, scores)


def _remove_padding(indices: Indices, scores: Floats) -> Candidates:
    return (indices, scores) if indices[-1] >= 0 else (indices[indices >= 0], scores[indices >= 0])
