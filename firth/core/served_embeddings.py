"""The marker type of a version that a server has opened."""

from firth.core.embeddings import Embeddings


class ServedEmbeddings(Embeddings):
    """Embeddings whose responses go to HTTP clients. A query that reads provenance must omit names and word lists."""
