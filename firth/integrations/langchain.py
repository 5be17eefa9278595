"""A read-only LangChain vector store for a local or remote collection. It requires `langchain-core`."""

import asyncio
from collections.abc import Mapping
from typing import Any, NoReturn

from langchain_core.documents import Document
from langchain_core.vectorstores import VectorStore

from firth.queries.documents.schemas import SearchMode, SimilarDocumentsResponse
from firth.queries.methods import QueryMethods

_READ_ONLY_MESSAGE = "A collection is immutable. Publish records with `firth.index`, and open the new version."


class FirthVectorStore(VectorStore):
    """Searches a collection with its own encoder, so it needs no `Embeddings` object.

        retriever = FirthVectorStore(firth.open("tickets")).as_retriever(search_kwargs={"filter": {"status": "open"}})

    A document's `page_content` is the record's text, or its best passage if it has several. Its `metadata` has the
    other stored fields. Each search method also takes the `filter`, `mode` and `min_score` of `Model.search`.

    Args:
        model: The result of `firth.open` or `Client.open`.
        filter: A filter that applies to every search, in addition to the search's own.
        mode: The default ranking of searches by text.
    """

    def __init__(
        self, model: QueryMethods, *, filter: Mapping[str, Any] | None = None, mode: SearchMode | None = None
    ) -> None:
        self.model, self._filter, self._mode = model, filter, mode

    def similarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        """Return the `k` best documents for `query`."""
        return [document for document, _ in self.similarity_search_with_score(query, k, **kwargs)]

    def similarity_search_with_score(self, query: str, k: int = 4, **kwargs: Any) -> list[tuple[Document, float]]:
        """Return the `k` best documents for `query`, with the scores of `Model.search`. Higher is better."""
        return self._search_documents(text=query, k=k, **{"mode": self._mode, **kwargs})

    def similarity_search_by_vector(self, embedding: list[float], k: int = 4, **kwargs: Any) -> list[Document]:
        """Return the `k` documents with the highest cosine to `embedding`."""
        return [document for document, _ in self._search_documents(vector=embedding, k=k, **kwargs)]

    def add_texts(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise `NotImplementedError`, because the store is read-only."""
        raise NotImplementedError(_READ_ONLY_MESSAGE)

    def delete(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise `NotImplementedError`, because the store is read-only."""
        raise NotImplementedError(_READ_ONLY_MESSAGE)

    @classmethod
    def from_texts(cls, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise `NotImplementedError`, because the store is read-only."""
        raise NotImplementedError(_READ_ONLY_MESSAGE)

    def _similarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """Use cosines by default, because a `score_threshold` needs scores that are comparable between queries."""
        results = self.similarity_search_with_score(query, k, **{"mode": self._mode or "dense", **kwargs})
        return [(document, max(score, 0)) for document, score in results]

    async def _asimilarity_search_with_relevance_scores(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        return await asyncio.to_thread(self._similarity_search_with_relevance_scores, query, k, **kwargs)

    def _search_documents(
        self, filter: Mapping[str, Any] | None = None, **options: Any
    ) -> list[tuple[Document, float]]:
        filter = {"$and": [self._filter, filter]} if self._filter and filter else self._filter or filter
        return _make_documents(self.model.search(filter=filter, **options))


def _make_documents(response: SimilarDocumentsResponse) -> list[tuple[Document, float]]:
    results = []
    for hit in response.results:
        metadata = {name: value for name, value in hit.fields.items() if name not in response.text_fields}
        results.append((Document(hit.get_text(response.text_fields), id=hit.id, metadata=metadata), hit.score))
    return results
