"""Brown clustering (Brown et al. 1992): word classes that maximise the mutual information of adjacent words."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from firth_store.manifest import MethodRecord
from firth_store.sparse import CsrArray
from firth_store.vocabulary import make_vocabulary_arrays
from firth_trainer.algorithms.build_context import BuildContext, BuildResult
from firth_trainer.config.count_options import BrownOptions
from firth_trainer.cpu.brown_merge import compute_greedy_merges

_TOKEN_BATCH_SIZE = 1 << 23


def build(context: BuildContext[BrownOptions]) -> BuildResult:
    """Cluster the words, and add each word's cluster and each cluster's bit string to the draft."""
    counts = context.corpus.counts
    cluster_count = min(context.options.clusters, len(counts))
    merges = compute_greedy_merges(count_bigrams(context.corpus.ids, len(counts)), counts, cluster_count)
    # Undo the merges in reverse order. In the tree, the side with the more frequent word gets bit 0.
    paths = [b""] * len(counts)
    for step, (kept, merged) in enumerate(merges[::-1].tolist()):
        left, right = (b"0", b"1") if step < cluster_count - 1 else (b"", b"")
        paths[kept], paths[merged] = paths[kept] + left, paths[kept] + right
    cluster_ids = {path: cluster_id for cluster_id, path in enumerate(sorted(set(paths)))}
    context.draft.add_array("clusters", np.array([cluster_ids[path] for path in paths], np.int32))
    for name, array in make_vocabulary_arrays(list(cluster_ids), "bits").items():
        context.draft.add_array(name, array)
    return BuildResult(None, MethodRecord(name="brown", settings={"clusters": cluster_count}))


def count_bigrams(ids: NDArray[np.int32], word_count: int) -> CsrArray:
    """Return how often each column's word directly follows each row's word within a line."""
    matrix = csr_array((word_count, word_count), dtype=np.int64)
    for start in range(0, len(ids), _TOKEN_BATCH_SIZE):
        batch = ids[start : start + _TOKEN_BATCH_SIZE + 1]
        mask = (batch[:-1] >= 0) & (batch[1:] >= 0)
        matrix += csr_array((np.ones(mask.sum(), np.int32), (batch[:-1][mask], batch[1:][mask])), matrix.shape)
    return matrix
