"""The LangChain vector store, on a local and a remote collection."""

import asyncio
from datetime import date

import pytest

import firth
from tests.support.live_server import server_url  # noqa: F401

pytestmark = pytest.mark.slow

RECORDS = [
    {"id": "a", "title": "King", "text": "queen", "tenant": 1, "day": "2020-01-01"},
    {"id": "b", "title": "", "text": "apple", "tenant": 1, "day": "2021-01-01"},
    {"id": "c", "title": "King", "text": "king", "tenant": 2, "day": "2021-01-01"},
]


def test_retriever_returns_documents_of_local_and_remote_models(royal_model, server_url):  # noqa: F811
    from firth.integrations.langchain import FirthVectorStore  # The import takes a second.

    model = firth.index(RECORDS, "shop", model=royal_model, text_field=["title", "text"], field=["tenant", "day"])
    with firth.Client(server_url) as client:
        for source in (model, client.open("shop")):
            store = FirthVectorStore(source, filter={"tenant": 1})
            first, second = store.as_retriever().invoke("king")
            assert (first.id, first.page_content) == ("a", "King queen")
            assert (second.page_content, second.metadata) == ("apple", {"tenant": 1, "day": "2021-01-01"})
            assert store.similarity_search("king", filter={"day": {"$gt": date(2020, 6, 1)}}) == [second]
            assert store.similarity_search_by_vector([0, 0, 1], k=1) == [second]
            retriever = store.as_retriever(
                search_type="similarity_score_threshold", search_kwargs={"score_threshold": 0.9}
            )
            assert retriever.invoke("apple") == asyncio.run(retriever.ainvoke("apple")) == [second]
    with pytest.raises(NotImplementedError, match="immutable"):
        store.add_documents([first])
