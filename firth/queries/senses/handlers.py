"""The handler for the senses of a word."""

from firth.algorithms.sense2vec import Sense2vecModel
from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.queries.registry import register_query
from firth.queries.senses.schemas import SensesRequest, SensesResponse, WordSense
from firth.text.tokenizer import strip_tag


@register_query("senses", ["GET"], tag="words", example_model=None)
def list_senses(embeddings: Embeddings, request: SensesRequest) -> SensesResponse:
    """Return a word's senses in a `sense2vec` model, most frequent first."""
    model, word = embeddings.get_algorithm("senses", Sense2vecModel), request.word.rpartition("|")[0] or request.word
    spelling = strip_tag(embeddings.words[Lookup(embeddings).get_row(word)])
    rows = model.find_sense_rows(spelling)
    counts, total = embeddings.counts[rows].tolist(), model.count_occurrences(rows)
    results = [
        WordSense(word=entry, sense=entry.rpartition("|")[2], count=count, share=count / total if total else None)
        for entry, count in zip(map(embeddings.words.__getitem__, rows), counts, strict=True)
    ]
    spellings = {word: spelling} if spelling != word else {}
    return SensesResponse(model=embeddings.ref, spellings=spellings, results=results, total_count=total)
