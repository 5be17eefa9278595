"""Verification and warm-up of a version before it serves requests."""

import numpy as np

from firth.algorithms.static_text import StaticTextModel
from firth.collection.search import open_searcher
from firth.core.embeddings import Embeddings
from firth.core.served_embeddings import ServedEmbeddings
from firth.core.text_encoding import encode_texts
from firth.search.scoring import l2_normalize
from firth.search.searcher import SearchQuery
from firth.text.tokenizer import get_reduction
from firth_store.version import Version


def load_model(version: Version, is_verified: bool) -> Embeddings:
    """Verify a version, load its dependencies and run one search. This blocks, so call it in a thread.

    Args:
        version: The version to load.
        is_verified: Whether its unchanged files have already passed verification.

    Raises:
        FirthError: The version is damaged or unsupported.
    """
    if not is_verified:
        version.verify()  # A corrupt vector gives wrong results, and a corrupt index can crash FAISS.
    embeddings = ServedEmbeddings(version)
    if language := embeddings.tokenizer.lemmatise:
        from firth.text.lemma_dictionaries import load_dictionary

        get_reduction(embeddings.tokenizer)  # Raises for an unknown language.
        load_dictionary(language)  # Otherwise a request would load the full dictionary on the event loop.
    if isinstance(embeddings.algorithm, StaticTextModel):
        # Requests run in parallel instead. In the shared thread pool, a small request would wait behind a large one.
        embeddings.algorithm.encoder.is_parallel = False
    if embeddings.algorithm:
        embeddings.algorithm.warm_up()
    if "dense" in embeddings.abilities and not embeddings.text_encoder:
        encode_texts(embeddings, ["word"])  # Imports SciPy, and computes the pooling weights.
    if "vectors" in embeddings.abilities:
        embeddings.searcher.search([SearchQuery(l2_normalize(np.ones((1, embeddings.vectors.dim))), k=1, is_word=True)])
    if version.manifest.content.collection:
        open_searcher(embeddings).warm_up()
    return embeddings
