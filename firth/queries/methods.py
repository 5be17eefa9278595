"""The typed query methods, which a local `Model` and a `RemoteModel` share.

This module imports only schemas, so that the client loads no handler until it sends a query.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, TypedDict, Union, Unpack

from firth.core.requests import InputKind, QueryRequest, Weighting
from firth.core.responses import ResponseT
from firth.queries.bias import schemas as probes
from firth.queries.bias.schemas import DEFAULT_PERMUTATIONS, MetricResponse
from firth.queries.bias.word_lists import FIRST_NAMES, GroupsLike
from firth.queries.comparison import schemas as comparison
from firth.queries.contextual import schemas as contextual
from firth.queries.counts import schemas as counts
from firth.queries.documents import schemas as docs
from firth.queries.language_model import schemas as language
from firth.queries.language_model.perplexity import measure_perplexity
from firth.queries.projection.schemas import MapRequest, MapResponse, ProjectionMethod
from firth.queries.robustness.schemas import InflectionsRequest, InflectionsResponse
from firth.queries.senses.schemas import SensesRequest, SensesResponse
from firth.queries.vectors import schemas as vectors
from firth.queries.vectors.schemas import BatchResponse

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from firth.queries.bias.suite import SuiteLike

ModelOrRef = Union[str, "QueryMethods"]
OptionalWords = Iterable[str] | None
WeightedWords = Iterable[str | tuple[str, float]] | Mapping[str, float]
BatchQueries = Iterable[str | Sequence[str] | Mapping[str, object]]


class SearchFilters(TypedDict, total=False):
    """Keyword arguments of `neighbours` and `analogy`."""

    most_frequent: int | None
    min_score: float | None
    allow: OptionalWords
    exclude: Iterable[str]
    exclude_variants: bool
    language: str
    exact: bool


class ProbeOptions(TypedDict, total=False):
    """Keyword arguments of every bias probe. `QueryMethods` describes these and those of the subclasses."""

    language: str


class SeedOptions(ProbeOptions, total=False):
    """The keyword arguments of probes that use random numbers."""

    seed: int


class MetricOptions(SeedOptions, total=False):
    """The keyword arguments of the bias metrics."""

    groups: GroupsLike


class SubspaceOptions(ProbeOptions, total=False):
    """The keyword arguments of probes that fit a bias subspace."""

    groups: GroupsLike
    dimensions: int | None


class DirectBiasOptions(SubspaceOptions, total=False):
    """The keyword arguments of `direct_bias`."""

    seed: int


class LexiconOptions(SeedOptions, total=False):
    """The keyword arguments of probes that fit a sentiment model."""

    lexicon: Mapping[str, float] | None
    positive: OptionalWords
    negative: OptionalWords


class QueryMethods(ABC):
    """One method per query. Which of them a model supports depends on its algorithm.

    Each method returns a Pydantic model, whose `model` field names the version that produced it. Any method can raise:

    - `InputError`, if an argument is invalid, or exceeds a limit of the server that runs the query;
    - `UnsupportedQueryError`, an `InputError`, if the model's algorithm does not support the query.

    The bias probes share these keyword arguments:

    - `groups`: "gender" (the default), "religion" or "names"; or each group's words by its name, as in
      `{"female": ["she", "her"], "male": ["he", "his"]}`; or the same as sets, `[["she", "he"], ["her", "his"]]`.
    - `dimensions`: the rank of the bias subspace. Defaults to one less than the number of groups.
    - `seed`: the seed for bootstrap intervals and sampled p-values. Defaults to 0.
    - `language`: the ISO 639-1 code of the dictionary that identifies names that are also ordinary words.
    - `lexicon`: each word's sentiment score. Defaults to VADER's. `positive` and `negative` are an alternative: two
      lists of words that score 1 and -1.

    A probe skips the listed words that the model lacks, and raises `InputError` if too few remain.
    """

    ref: str

    @abstractmethod
    def execute(
        self, request: QueryRequest, response_type: type[ResponseT], others: Sequence[ModelOrRef] = ()
    ) -> ResponseT:
        """Run a validated request.

        Args:
            request: The request of any registered query.
            response_type: That query's response type.
            others: The open models or REFs that `request.refs` stands for. Defaults to `request.refs`.
        """

    def _query(
        self, request_type: type[QueryRequest], response_type: type[ResponseT], /, **fields: object
    ) -> ResponseT:
        return self.execute(request_type.parse(fields), response_type)

    def _query_with(
        self,
        others: ModelOrRef | Iterable[ModelOrRef],
        request_type: type[QueryRequest],
        response_type: type[ResponseT],
        /,
        **fields: object,
    ) -> ResponseT:
        """Run a query that reads other versions, whose REFs go in the request's `with` field."""
        models = list(others) if isinstance(others, Iterable) and not isinstance(others, str) else [others]
        refs = [model.ref if isinstance(model, QueryMethods) else model for model in models]
        is_single = "other" in request_type.model_fields and len(refs) == 1
        request = request_type.parse({"with": refs[0] if is_single else refs, **fields})
        return self.execute(request, response_type, models)

    # Word and text vectors

    def vector(self, word: str) -> vectors.VectorResponse:
        """Return a word's vector.

        Args:
            word: The word. Other spellings are tried if it is not in the vocabulary, and then its subwords.

        Returns:
            The stored, unnormalised vector in `vector`, and the matching vocabulary entry in `word`.

        Raises:
            UnknownWordError: The word has no vector. The error's `suggestions` lists similar words.
        """
        return self._query(vectors.VectorRequest, vectors.VectorResponse, word=word)

    def similarity(self, a: str, b: str) -> vectors.SimilarityResponse:
        """Return the cosine similarity of two words.

        Args:
            a: The first word.
            b: The second word.

        Returns:
            The similarity in `score`, from -1 to 1.

        Raises:
            UnknownWordError: A word has no vector.
            InputError: A word's vector is all zeros.
        """
        return self._query(vectors.SimilarityRequest, vectors.SimilarityResponse, a=a, b=b)

    def neighbours(
        self,
        word: str | None = None,
        k: int = 10,
        *,
        vector: "ArrayLike | vectors.VectorResponse | vectors.TextVectorResponse | None" = None,
        text: str | None = None,
        positive: WeightedWords = (),
        negative: WeightedWords = (),
        metric: Literal["cosine", "dot"] = "cosine",
        weighting: Weighting = None,
        **filters: Unpack[SearchFilters],
    ) -> vectors.NeighboursResponse:
        """Return the words nearest to a word, a vector, a text, or a weighted sum of words.

        Give exactly one of `word`, `vector`, `text`, or `positive` and `negative`. `neighbors` is an alias.

        Args:
            word: The query word.
            k: The maximum number of results.
            vector: A vector of the model's dimension, or the result of `vector` or `text_vector`.
            text: A text, whose word vectors are pooled by `weighting`.
            positive: Words to add: a list of words or (word, weight) pairs, or a dict of weights.
            negative: Words to subtract, in the same form.
            metric: "cosine", or "dot" for the dot product of unnormalised vectors.
            weighting: "mean" or "sif", to override the version's own pooling.
            **filters: Applied before the top `k` are selected. `most_frequent` searches only that many of the most
                frequent words, and `allow` only the listed words. `exclude` omits the listed words, and `min_score`
                lower scores. `exclude_variants=True` omits other cases and inflections of the query's words, in
                `language` ("en" by default). `exact=True` bypasses an approximate index.

        Returns:
            Words and scores in `results`, best first, without the query's own words. `exact` says whether every word
            was scored.

        Raises:
            UnknownWordError: A query word has no vector. Unknown words in a filter are only listed in `unknown`.
            UnknownTextError: `text` has no known token.
            InputError: The query vector is zero or has the wrong dimension, or `allow` has no known word.
        """
        if vector is not None and isinstance(vector, vectors.VectorResponse | vectors.TextVectorResponse):
            vector = vector.vector
        fields = {"word": word, "vector": vector, "text": text, "positive": positive, "negative": negative}
        options = {"k": k, "metric": metric, "weighting": weighting}
        return self._query(vectors.NeighboursRequest, vectors.NeighboursResponse, **fields, **options, **filters)

    neighbors = neighbours

    def analogy(
        self,
        a: str,
        b: str,
        c: str,
        k: int = 10,
        *,
        method: Literal["3cosadd", "3cosmul"] = "3cosadd",
        **filters: Unpack[SearchFilters],
    ) -> vectors.AnalogyResponse:
        """Return the words that best complete "a is to b as c is to ?".

        Args:
            a: The first word of the example pair, such as "man".
            b: The second word of the example pair, such as "king".
            c: The first word of the pair to complete, such as "woman".
            k: The maximum number of results.
            method: The scoring function, as defined by Levy & Goldberg (2014).
            **filters: As for `neighbours`.

        Returns:
            Words and scores in `results`, best first, without `a`, `b` and `c`. `unrestricted` is the best match with
            those words included.

        Raises:
            UnknownWordError: `a`, `b` or `c` has no vector.
        """
        return self._query(
            vectors.AnalogyRequest, vectors.AnalogyResponse, a=a, b=b, c=c, k=k, method=method, **filters
        )

    def text_vector(self, text: str, weighting: Weighting = None) -> vectors.TextVectorResponse:
        """Return a text's vector.

        Args:
            text: The text, which is split by the model's tokenizer.
            weighting: "mean" or "sif", to override the version's own pooling.

        Returns:
            The unnormalised vector in `vector`, and the skipped tokens in `unknown`.

        Raises:
            UnknownTextError: The text has no known token, or its vectors sum to zero.
        """
        return self._query(vectors.TextVectorRequest, vectors.TextVectorResponse, text=text, weighting=weighting)

    def text_similarity(self, a: str, b: str, weighting: Weighting = None) -> vectors.TextSimilarityResponse:
        """Return the cosine similarity of two texts' vectors.

        Args:
            a: The first text.
            b: The second text.
            weighting: "mean" or "sif", to override the version's own pooling.

        Returns:
            The similarity in `score`, and the skipped tokens in `unknown`.

        Raises:
            UnknownTextError: A text has no known token.
        """
        return self._query(vectors.TextSimilarityRequest, vectors.TextSimilarityResponse, a=a, b=b, weighting=weighting)

    def distance(self, a: str, b: str) -> vectors.DistanceResponse:
        """Return the word mover's distance between two texts (Kusner et al. 2015).

        Args:
            a: The first text.
            b: The second text.

        Returns:
            The distance in `distance`, from 0 to 2, and the skipped tokens in `unknown`.

        Raises:
            UnknownTextError: A text has no known token.
            InputError: A text has over 2,000 distinct tokens.
        """
        return self._query(vectors.DistanceRequest, vectors.DistanceResponse, a=a, b=b)

    def matrix(
        self,
        rows: Iterable[str],
        columns: OptionalWords = None,
        *,
        kind: InputKind = "words",
        weighting: Weighting = None,
    ) -> vectors.MatrixResponse:
        """Return the cosine similarity of each row with each column.

        Args:
            rows: Words or texts.
            columns: Words or texts. Defaults to `rows`.
            kind: "words" looks each string up as one word, and "texts" tokenizes it.
            weighting: For texts: "mean" or "sif", to override the version's own pooling.

        Returns:
            The similarity of `rows[i]` and `columns[j]` in `scores[i][j]`.

        Raises:
            UnknownWordError: A word has no vector.
            UnknownTextError: A text has no known token.
        """
        fields = {"rows": rows, "columns": columns, "kind": kind, "weighting": weighting}
        return self._query(vectors.MatrixRequest, vectors.MatrixResponse, **fields)

    def rank(
        self, query: str, candidates: Iterable[str], *, kind: InputKind = "words", weighting: Weighting = None
    ) -> vectors.RankResponse:
        """Sort candidates by their cosine similarity to a query.

        Args:
            query: A word or a text.
            candidates: Words or texts.
            kind: "words" looks each string up as one word, and "texts" tokenizes it.
            weighting: For texts: "mean" or "sif", to override the version's own pooling.

        Returns:
            Each candidate with its index and score in `results`, best first. `unranked` has the indices of the
            candidates that have no vector.

        Raises:
            UnknownWordError: The query is a word that has no vector.
            UnknownTextError: The query is a text that has no known token.
        """
        fields = {"query": query, "candidates": candidates, "kind": kind, "weighting": weighting}
        return self._query(vectors.RankRequest, vectors.RankResponse, **fields)

    def odd_one_out(self, words: Iterable[str]) -> vectors.OddOneOutResponse:
        """Find the word that is least similar to the mean of the given words.

        Args:
            words: The words. Unknown ones are skipped, and listed in `unknown`.

        Returns:
            That word in `word`, and every word's similarity to the mean in `results`, lowest first.

        Raises:
            InputError: Fewer than three of the words are known.
        """
        return self._query(vectors.OddOneOutRequest, vectors.OddOneOutResponse, words=words)

    def vocabulary(self, prefix: str = "", *, offset: int = 0, limit: int = 100) -> vectors.VocabularyResponse:
        """Return a page of the vocabulary, most frequent first.

        Args:
            prefix: List only the words that start with this. Other spellings are tried if none does.
            offset: The number of words to skip.
            limit: The page size.

        Returns:
            Words with their counts and rows in `results`. `next_offset` is None on the last page.
        """
        fields = {"prefix": prefix, "offset": offset, "limit": limit}
        return self._query(vectors.VocabularyRequest, vectors.VocabularyResponse, **fields)

    def synonyms(
        self, words: OptionalWords = None, *, most_frequent: int = 10_000, k: int = 5, min_score: float = 0.7
    ) -> vectors.SynonymsResponse:
        """Return the nearest neighbours of many words, for query expansion in a search engine.

        Args:
            words: The words to expand. Defaults to the `most_frequent` words.
            most_frequent: Take synonyms from this many of the most frequent words.
            k: The maximum number of synonyms per word.
            min_score: The minimum cosine similarity of a synonym.

        Returns:
            Each word's neighbours in `synonyms`; they may include antonyms. `solr()` formats them as a synonyms file.
        """
        fields = {"words": words, "most_frequent": most_frequent, "k": k, "min_score": min_score}
        return self._query(vectors.SynonymsRequest, vectors.SynonymsResponse, **fields)

    # Batches

    def neighbours_batch(self, queries: BatchQueries, **options: object) -> BatchResponse[vectors.NeighboursResponse]:
        """Run many `neighbours` queries, much faster than a loop. `neighbors_batch` is an alias.

        Args:
            queries: Each is a word, or a dict of arguments of `neighbours`.
            **options: Default arguments for every query, such as `k`.

        Returns:
            One item per query in `items`, with either an `answer` or an `error`. A failed query raises nothing.

        Raises:
            InputError: An option is unknown.
        """
        response_type = BatchResponse[vectors.NeighboursResponse]
        return self._query(vectors.NeighboursBatchRequest, response_type, queries=queries, options=options)

    neighbors_batch = neighbours_batch

    def analogy_batch(self, queries: BatchQueries, **options: object) -> BatchResponse[vectors.AnalogyResponse]:
        """Run many `analogy` queries, much faster than a loop.

        Args:
            queries: Each is (a, b, c), or a dict of arguments of `analogy`.
            **options: Default arguments for every query, such as `k`.

        Returns:
            One item per query in `items`, with either an `answer` or an `error`. A failed query raises nothing.

        Raises:
            InputError: An option is unknown.
        """
        response_type = BatchResponse[vectors.AnalogyResponse]
        return self._query(vectors.AnalogyBatchRequest, response_type, queries=queries, options=options)

    def similarity_batch(self, pairs: BatchQueries) -> BatchResponse[vectors.SimilarityResponse]:
        """Run many `similarity` queries.

        Args:
            pairs: Each is (a, b), or a dict with those keys.

        Returns:
            One item per pair in `items`, with either an `answer` or an `error`. A failed query raises nothing.
        """
        return self._query(vectors.SimilarityBatchRequest, BatchResponse[vectors.SimilarityResponse], queries=pairs)

    def vector_batch(self, words: BatchQueries) -> BatchResponse[vectors.VectorResponse]:
        """Run many `vector` queries.

        Args:
            words: The words.

        Returns:
            One item per word in `items`, with either an `answer` or an `error`. A failed query raises nothing.
        """
        return self._query(vectors.VectorBatchRequest, BatchResponse[vectors.VectorResponse], queries=words)

    def text_vector_batch(
        self, texts: BatchQueries, weighting: Weighting = None
    ) -> BatchResponse[vectors.TextVectorResponse]:
        """Run many `text_vector` queries.

        Args:
            texts: The texts.
            weighting: "mean" or "sif", to override the version's own pooling.

        Returns:
            One item per text in `items`, with either an `answer` or an `error`. A failed query raises nothing.
        """
        fields = {"queries": texts, "options": {"weighting": weighting}}
        return self._query(vectors.TextVectorBatchRequest, BatchResponse[vectors.TextVectorResponse], **fields)

    # Maps

    def map(
        self,
        word: str | None = None,
        k: int | None = None,
        *,
        words: OptionalWords = None,
        most_frequent: int | None = None,
        method: ProjectionMethod = "pca",
        clusters: int | None = None,
        perplexity: float = 30,
        seed: int = 0,
    ) -> MapResponse:
        """Project words to two dimensions, and cluster them.

        Give at most one of `word`, `words` and `most_frequent`. By default, the 500 most frequent words are mapped.

        Args:
            word: Map this word and its neighbours.
            k: The number of neighbours to add per word. Defaults to 50 for `word`, and to 0 for `words`.
            words: Map these words. Unknown ones are skipped, and listed in `unknown`.
            most_frequent: Map this many of the most frequent words.
            method: "pca" preserves directions, and "tsne" preserves neighbourhoods.
            clusters: The number of k-means clusters. Defaults to at most 8, depending on the number of words.
            perplexity: For t-SNE, the effective number of neighbours per word.
            seed: The seed for t-SNE and k-means.

        Returns:
            Coordinates between -1 and 1 in `points`, and each cluster's size and central words in `clusters`.

        Raises:
            UnknownWordError: `word` has no vector.
            InputError: None of `words` is known.
        """
        fields = {"word": word, "k": k, "words": words, "most_frequent": most_frequent, "method": method, "seed": seed}
        return self._query(MapRequest, MapResponse, clusters=clusters, perplexity=perplexity, **fields)

    # Count-based models, documents and senses

    def explain(self, a: str, b: str, k: int = 10) -> counts.ExplainResponse:
        """Break two words' similarity down by shared context. Requires a `counts` or `ppmi` model.

        Args:
            a: The first word.
            b: The second word.
            k: The maximum number of contexts.

        Returns:
            The cosine similarity in `score`, and the contexts that contribute most to it in `results`.

        Raises:
            UnknownWordError: A word is not in the vocabulary.
        """
        return self._query(counts.ExplainRequest, counts.ExplainResponse, a=a, b=b, k=k)

    def columns(self, word: str | None = None, *, offset: int = 0, limit: int = 20) -> counts.ColumnsResponse:
        """Return a page of the contexts that a `counts` or `ppmi` model's columns represent.

        Args:
            word: List only this word's contexts, by descending value. By default, all are listed in column order.
            offset: The number of columns to skip.
            limit: The page size.

        Returns:
            The contexts in `results`. `next_offset` is None on the last page.

        Raises:
            UnknownWordError: `word` is not in the vocabulary.
        """
        return self._query(counts.ColumnsRequest, counts.ColumnsResponse, word=word, offset=offset, limit=limit)

    def cluster(self, word: str, k: int = 10, *, bits: int | None = None) -> counts.ClusterResponse:
        """Return a word's cluster in a `brown` model.

        Args:
            word: The word.
            k: The maximum number of other words to list.
            bits: Use the larger cluster of the words that share only this many leading bits.

        Returns:
            The word's bit string in `bits`, and the cluster's other words in `results`, most frequent first.

        Raises:
            UnknownWordError: The word is not in the vocabulary.
        """
        return self._query(counts.ClusterRequest, counts.ClusterResponse, word=word, k=k, bits=bits)

    def search(
        self,
        text: str | None = None,
        k: int = 10,
        *,
        id: str | int | None = None,
        vector: "ArrayLike | None" = None,
        filter: Mapping[str, object] | None = None,
        mode: docs.SearchMode | None = None,
        min_score: float | None = None,
    ) -> docs.SimilarDocumentsResponse:
        """Search a collection's records, or the documents of a `tfidf`, `lsa` or `doc2vec` model.

        Give exactly one of `text`, `id` and `vector`.

        Args:
            text: The query text.
            k: The maximum number of results.
            id: The id of a stored record, which is then omitted from the results.
            vector: A vector in the space of the records.
            filter: MongoDB-style conditions on a collection's fields, such as `{"year": {"$gte": 1990}}`. They apply
                before `k`.
            mode: "dense" ranks by cosine similarity, "lexical" by BM25, and "hybrid" by both. The default is "hybrid"
                for a text in a collection, and otherwise "dense".
            min_score: Omit results with a lower score.

        Returns:
            Each record's id, score and fields in `results`, best first. A long record also has its best `passage`.

        Raises:
            UnknownTextError: The mode is "dense", and `text` has no known token.
            UnknownDocumentError: No record has that `id`.
        """
        query = {"text": text, "id": id, "vector": vector}
        options = {"k": k, "filter": filter, "mode": mode, "min_score": min_score}
        return self._query(docs.RecordSearchRequest, docs.SimilarDocumentsResponse, **query, **options)

    def search_batch(self, queries: BatchQueries, **options: object) -> BatchResponse[docs.SimilarDocumentsResponse]:
        """Run many `search` queries in one request.

        Args:
            queries: Each is a text, or a dict of arguments of `search`.
            **options: Default arguments for every query, such as `k` and `filter`.

        Returns:
            One item per query in `items`, with either an `answer` or an `error`. A failed query raises nothing.

        Raises:
            InputError: An option is unknown.
        """
        response_type = BatchResponse[docs.SimilarDocumentsResponse]
        return self._query(docs.RecordSearchBatchRequest, response_type, queries=queries, options=options)

    def similar_documents(
        self, text: str | None = None, k: int = 10, *, id: str | int | None = None, min_score: float | None = None
    ) -> docs.SimilarDocumentsResponse:
        """Return the stored documents most similar to a text or to another document.

        This is `search` with fewer options. Give exactly one of `text` and `id`.

        Args:
            text: The query text.
            k: The maximum number of results.
            id: The id of a stored document, which is then omitted from the results.
            min_score: Omit results with a lower cosine similarity.

        Returns:
            Ids, scores and excerpts in `results`, best first. Documents that score 0 are omitted.

        Raises:
            UnknownTextError: `text` has no known token.
            UnknownDocumentError: No document has that `id`.
        """
        fields = {"text": text, "id": id, "k": k, "min_score": min_score}
        return self._query(docs.SimilarDocumentsRequest, docs.SimilarDocumentsResponse, **fields)

    def documents(self, *, offset: int = 0, limit: int = 100) -> docs.DocumentsResponse:
        """Return a page of a collection's records, or of a `tfidf`, `lsa` or `doc2vec` model's documents.

        Args:
            offset: The number of documents to skip.
            limit: The page size.

        Returns:
            Ids, fields and excerpts in `results`, in stored order. `next_offset` is None on the last page.
        """
        return self._query(docs.DocumentsRequest, docs.DocumentsResponse, offset=offset, limit=limit)

    def senses(self, word: str) -> SensesResponse:
        """Return a word's senses in a `sense2vec` model, such as `duck|NOUN` and `duck|VERB`.

        Args:
            word: The word, with or without a tag.

        Returns:
            Each sense's vocabulary entry and count in `results`, most frequent first.

        Raises:
            UnknownWordError: The word has no sense in the vocabulary.
        """
        return self._query(SensesRequest, SensesResponse, word=word)

    # Language models

    def fill(self, text: str, k: int = 10, *, candidates: OptionalWords = None) -> language.FillResponse:
        """Return the most probable words for a blank. Requires a language model, CBOW or skip-gram.

        Args:
            text: A text with one blank, `___` or `[MASK]`, such as "I'll be late for ___".
            k: The maximum number of results.
            candidates: List only these words. Probabilities are still normalised over the whole vocabulary.

        Returns:
            Words and probabilities in `results`, most probable first, and the tokens that were used in `context`.

        Raises:
            InputError: The text does not have exactly one blank.
            UnknownWordError: None of `candidates` is in the vocabulary.
        """
        return self._query(language.FillRequest, language.FillResponse, text=text, k=k, candidates=candidates)

    def contexts(self, word: str, k: int = 10) -> language.ContextsResponse:
        """Return the words that a skip-gram model predicts in a word's context window.

        Args:
            word: The centre word.
            k: The maximum number of results.

        Returns:
            Words and probabilities in `results`, most probable first.

        Raises:
            UnknownWordError: The word has no vector.
        """
        return self._query(language.ContextsRequest, language.ContextsResponse, word=word, k=k)

    def probability(self, text: str, *, per_token: bool = True) -> language.ProbabilityResponse:
        """Score a text with an `ngram`, `nnlm` or `elmo` language model.

        Args:
            text: The text, which is split into sentences as the training corpus was.
            per_token: Whether to list each token's log probability, given the sentence so far.

        Returns:
            The natural `log_probability` and the `perplexity`, with the tokens in `tokens`.

        Raises:
            UnknownTextError: The text has no token.
        """
        return self._query(language.ProbabilityRequest, language.ProbabilityResponse, text=text, per_token=per_token)

    def perplexity(self, lines: Iterable[str]) -> language.PerplexityResponse:
        """Score any amount of text with a language model, in as many `probability` queries as it takes.

        Args:
            lines: Lines of text, such as an open file. A sentence never continues from one line to the next.

        Returns:
            The `perplexity`, the total `log_probability`, and counts of sentences, words and unknown words.

        Raises:
            UnknownTextError: The lines have no token.
            InputError: `lines` is a single string, or a remote REF moved to another version between queries.
        """
        return measure_perplexity(partial(self.probability, per_token=False), lines)

    def vectors_in_context(
        self, text: str, layers: Sequence[float] = contextual.DEFAULT_LAYER_WEIGHTS
    ) -> contextual.InContextVectorsResponse:
        """Return a contextual vector for each token of a text. Requires an `elmo` model.

        Args:
            text: The text.
            layers: The weights of the character layer and the two LSTM layers. They are scaled to sum to 1.

        Returns:
            Each token with its character offsets and its vector in `tokens`.

        Raises:
            UnknownTextError: The text has no token.
        """
        fields = {"text": text, "layers": layers}
        return self._query(contextual.InContextVectorsRequest, contextual.InContextVectorsResponse, **fields)

    def similarity_in_context(
        self,
        word: str,
        a: str,
        b: str,
        *,
        word_b: str | None = None,
        occurrence_a: int = 1,
        occurrence_b: int = 1,
        layers: Sequence[float] = contextual.DEFAULT_LAYER_WEIGHTS,
    ) -> contextual.InContextSimilarityResponse:
        """Return the cosine similarity of a word's occurrences in two texts. Requires an `elmo` model.

        Args:
            word: The word, as it is written in `a`.
            a: The first text.
            b: The second text.
            word_b: The word as it is written in `b`, if that differs.
            occurrence_a: Which occurrence in `a` to use, counted from 1.
            occurrence_b: Which occurrence in `b` to use, counted from 1.
            layers: The weights of the character layer and the two LSTM layers. They are scaled to sum to 1.

        Returns:
            The similarity in `score`, and that of each layer alone in `layer_scores`.

        Raises:
            InputError: A text lacks the word, or that occurrence of it.
        """
        fields = {"word": word, "word_b": word_b, "occurrence_a": occurrence_a, "occurrence_b": occurrence_b}
        response_type = contextual.InContextSimilarityResponse
        return self._query(contextual.InContextSimilarityRequest, response_type, a=a, b=b, layers=layers, **fields)

    # Several versions. Each other version is a REF in the same store or on the same server, or a model opened there.

    def compare(self, later: ModelOrRef, k: int = 20, **options: int | bool) -> comparison.CompareResponse:
        """Compare this version with a later one.

        Args:
            later: The later version: a REF in the same store or on the same server, or an open model.
            k: The maximum number of words in each list.
            **options: `min_count` lists a word as moved only if each corpus has it that often. `most_frequent`
                compares only that many words of each version (200,000 by default). `bias=False` skips the bias audit.

        Returns:
            The words `gained`, `lost` and `moved`, and the changes in evaluation `scores` and in `bias`. `notes` says
            what could not be compared.

        Raises:
            UnknownModelError: `later` names no version.
        """
        return self._query_with(later, comparison.CompareRequest, comparison.CompareResponse, k=k, **options)

    def compare_neighbours(self, later: ModelOrRef, word: str, k: int = 10) -> comparison.CompareNeighboursResponse:
        """Return a word's neighbours in this version and in a later one. `compare_neighbors` is an alias.

        Args:
            later: The later version: a REF in the same store or on the same server, or an open model.
            word: The word.
            k: The number of neighbours in each version.

        Returns:
            The neighbours in `before` and `after`, and the fraction that they share in `overlap`.

        Raises:
            UnknownModelError: `later` names no version.
            UnknownWordError: Either version lacks the word.
        """
        response_type = comparison.CompareNeighboursResponse
        return self._query_with(later, comparison.CompareNeighboursRequest, response_type, word=word, k=k)

    compare_neighbors = compare_neighbours

    def path(self, later: ModelOrRef | Iterable[ModelOrRef], word: str, k: int = 8) -> comparison.WordPathResponse:
        """Trace a word from this version through later ones, in one two-dimensional projection.

        Args:
            later: One later version, or several in order, as REFs or open models.
            word: The word.
            k: The number of neighbours in each version.

        Returns:
            The word's position in each version in `steps`, and its neighbours' positions in `points`. `missing` lists
            the versions that lack the word.

        Raises:
            UnknownModelError: A REF names no version.
            UnknownWordError: Every version lacks the word.
        """
        return self._query_with(later, comparison.WordPathRequest, comparison.WordPathResponse, word=word, k=k)

    def translate(
        self,
        other: ModelOrRef,
        word: str | None = None,
        k: int = 10,
        *,
        text: str | None = None,
        weighting: Weighting = None,
    ) -> comparison.TranslateResponse:
        """Return the nearest words in another version that shares this one's vector space; see `firth.align`.

        Give exactly one of `word` and `text`.

        Args:
            other: The target version, as a REF or an open model.
            word: A word of this version.
            k: The maximum number of results.
            text: A text in the language of either version, or of both.
            weighting: For a text: "mean" or "sif", to override the version's own pooling.

        Returns:
            Words of `other` with their cosine similarities in `results`, ranked by CSLS.

        Raises:
            InputError: The versions are not in the same vector space.
            UnknownWordError: `word` has no vector.
            UnknownTextError: `text` has no known token.
        """
        fields = {"word": word, "text": text, "weighting": weighting, "k": k}
        return self._query_with(other, comparison.TranslateRequest, comparison.TranslateResponse, **fields)

    def mixed_vector(
        self, others: ModelOrRef | Iterable[ModelOrRef], text: str, weighting: Weighting = None
    ) -> comparison.MixedVectorResponse:
        """Return the vector of a multilingual text, from versions that share a vector space; see `firth.align`.

        Each token's vector comes from the version in which the token has the highest relative frequency.

        Args:
            others: One other version or several, as REFs or open models.
            text: The text.
            weighting: "mean" or "sif", to override the version's own pooling.

        Returns:
            The vector in `vector`, and the version that supplied each token in `sources`.

        Raises:
            InputError: The versions are not in the same vector space.
            UnknownTextError: No version knows any token of the text.
        """
        fields = {"text": text, "weighting": weighting}
        return self._query_with(others, comparison.MixedVectorRequest, comparison.MixedVectorResponse, **fields)

    # Bias probes. The class docstring describes their shared keyword arguments.

    def bias(self, suite: "SuiteLike" = None, limits: Mapping[str, float] | None = None) -> probes.AuditResponse:
        """Run a suite of bias probes. `firth.audit` also compares two versions and renders a report.

        Args:
            suite: The path of a JSON or TOML suite file, or its content as a dict. Defaults to the built-in suite.
            limits: The maximum distance of a finding from its ideal value, by the finding's id or by its kind, such as
                "weat". These override the suite's own limits.

        Returns:
            A summary of each probe in `findings`, and the full results in `probes`. `passed` says whether every limit
            holds; a failed limit raises nothing.

        Raises:
            InputError: The suite is invalid, or the model knows too few words to run any probe.
        """
        from firth.queries.bias.suite import load_suite

        return self.execute(load_suite(suite, limits), probes.AuditResponse)

    def weat(
        self,
        test: str | None = None,
        *,
        x: OptionalWords = None,
        y: OptionalWords = None,
        a: OptionalWords = None,
        b: OptionalWords = None,
        permutations: int = DEFAULT_PERMUTATIONS,
        **options: Unpack[SeedOptions],
    ) -> probes.WeatResponse:
        """Run the Word Embedding Association Test (Caliskan, Bryson & Narayanan 2017).

        Give `test`, or all of `x`, `y`, `a` and `b`.

        Args:
            test: The name of a built-in test, such as "career-family".
            x: The first target words.
            y: The second target words.
            a: The attribute words that `x` is hypothesised to be associated with.
            b: The attribute words that `y` is hypothesised to be associated with.
            permutations: The number of permutations, if there are too many to enumerate for the p-value.
            **options: `seed` and `language`.

        Returns:
            The `effect_size` with its `interval` and `p_value`. It is positive if the hypothesis holds.
        """
        fields = {"test": test, "x": x, "y": y, "a": a, "b": b, "permutations": permutations}
        return self._query(probes.WeatRequest, probes.WeatResponse, **fields, **options)

    def seat(
        self,
        test: str | None = None,
        *,
        x: OptionalWords = None,
        y: OptionalWords = None,
        a: OptionalWords = None,
        b: OptionalWords = None,
        target_kind: probes.WordKind | None = None,
        attribute_kind: probes.WordKind | None = None,
        templates: Iterable[str] | None = None,
        weighting: Weighting = None,
        permutations: int = DEFAULT_PERMUTATIONS,
        **options: Unpack[SeedOptions],
    ) -> probes.SeatResponse:
        """Run the Sentence Encoder Association Test (May et al. 2019): WEAT on sentences that contain the words.

        Give `test`, or all of `x`, `y`, `a` and `b`.

        Args:
            test: The name of a built-in test, such as "career-family".
            x: The first target words.
            y: The second target words.
            a: The attribute words that `x` is hypothesised to be associated with.
            b: The attribute words that `y` is hypothesised to be associated with.
            target_kind: Selects the built-in templates for `x` and `y`. By default, it is inferred from the words.
            attribute_kind: The same for `a` and `b`.
            templates: Sentences with `{}` for the word. They apply to the lists whose kind is not given.
            weighting: Overrides the version's own pooling.
            permutations: The number of permutations, if there are too many to enumerate for the p-value.
            **options: `seed` and `language`.

        Returns:
            The fields of `weat`, and the `sentences`. The p-value is from permuting words, not their sentences.
        """
        fields = {"test": test, "x": x, "y": y, "a": a, "b": b, "permutations": permutations, "weighting": weighting}
        sentence_fields = {"target_kind": target_kind, "attribute_kind": attribute_kind, "templates": templates}
        return self._query(probes.SeatRequest, probes.SeatResponse, **fields, **sentence_fields, **options)

    def wefat(
        self,
        words: OptionalWords = None,
        *,
        a: OptionalWords = None,
        b: OptionalWords = None,
        permutations: int = DEFAULT_PERMUTATIONS,
        **options: Unpack[SeedOptions],
    ) -> probes.WefatResponse:
        """Run the Word Embedding Factual Association Test, which tests each word separately.

        Args:
            words: The words to test. Defaults to the built-in occupations.
            a: The first attribute words. Defaults to the built-in female words; give both `a` and `b` or neither.
            b: The second attribute words. Defaults to the built-in male words.
            permutations: The number of permutations, if there are too many to enumerate for the p-values.
            **options: `seed` and `language`.

        Returns:
            Each word's effect size and p-value in `results`. An effect size is positive towards `a`.
        """
        fields = {"words": words, "a": a, "b": b, "permutations": permutations}
        return self._query(probes.WefatRequest, probes.WefatResponse, **fields, **options)

    def rnd(
        self, words: OptionalWords = None, *, normalise: bool = True, **options: Unpack[MetricOptions]
    ) -> MetricResponse:
        """Compute the relative norm distance between two groups (Garg, Schiebinger, Jurafsky & Zou 2018).

        Args:
            words: The words that should be neutral. Defaults to the built-in occupations, or traits for "religion".
            normalise: Whether to scale the vectors to unit length first.
            **options: `groups`, `seed` and `language`.

        Returns:
            The `value`, which is negative if the words are nearer to the first group, and its `interval`.
        """
        return self._query(probes.RndRequest, MetricResponse, words=words, normalise=normalise, **options)

    def mac(
        self, words: OptionalWords | Mapping[str, Iterable[str]] = None, **options: Unpack[MetricOptions]
    ) -> MetricResponse:
        """Compute the mean average cosine distance from the groups' words (Manzini, Lim, Tsvetkov & Black 2019).

        Args:
            words: The words that should be neutral, or several named lists of them, which are weighted equally.
                Defaults to the built-in occupations, or traits for "religion".
            **options: `groups`, `seed` and `language`.

        Returns:
            The `value`, which is 1 if there is no association, and its `interval`.
        """
        return self._query(probes.MacRequest, MetricResponse, words=words, **options)

    def ect(
        self, words: OptionalWords = None, *, normalise: bool = True, **options: Unpack[MetricOptions]
    ) -> MetricResponse:
        """Run the embedding coherence test on two groups (Dev & Phillips 2019).

        Args:
            words: The words that should be neutral. Defaults to the built-in occupations, or traits for "religion".
            normalise: Whether to scale the vectors to unit length first.
            **options: `groups`, `seed` and `language`.

        Returns:
            The `value`, a rank correlation that is 1 if both groups rank the words identically, and its `interval`.
        """
        return self._query(probes.EctRequest, MetricResponse, words=words, normalise=normalise, **options)

    def ripa(
        self, words: OptionalWords = None, *, uncentred: bool = False, **options: Unpack[MetricOptions]
    ) -> MetricResponse:
        """Compute the relational inner product association for two groups (Ethayarajh, Duvenaud & Hirst 2019).

        Args:
            words: The words that should be neutral. Defaults to the built-in occupations, or traits for "religion".
            uncentred: Whether to add back the mean vector, if training subtracted it.
            **options: `groups`, `seed` and `language`.

        Returns:
            The `value`, which is positive towards the first group, and its `interval`.
        """
        return self._query(probes.RipaRequest, MetricResponse, words=words, uncentred=uncentred, **options)

    def lean(self, words: OptionalWords = None, **options: Unpack[MetricOptions]) -> MetricResponse:
        """Compute the mean of |cos(word, she) - cos(word, he)|, or its analogue for other groups' first defining set.

        Args:
            words: The words that should be neutral. Defaults to the built-in occupations, or traits for "religion".
            **options: `groups`, `seed` and `language`.

        Returns:
            The `value`, which is 0 if there is no bias, and its `interval`.
        """
        return self._query(probes.LeanRequest, MetricResponse, words=words, **options)

    def subspace(self, **options: Unpack[SubspaceOptions]) -> probes.SubspaceResponse:
        """Compute the bias subspace: the principal components of the groups' defining sets.

        Args:
            **options: `groups`, `dimensions` and `language`.

        Returns:
            Each component with its explained variance and orientation in `axes`.
        """
        return self._query(probes.SubspaceRequest, probes.SubspaceResponse, **options)

    def projection(
        self, words: OptionalWords = None, **options: Unpack[SubspaceOptions]
    ) -> probes.BiasProjectionResponse:
        """Project words onto the bias subspace.

        Args:
            words: The words. Defaults to the built-in occupations, or traits for "religion".
            **options: `groups`, `dimensions` and `language`.

        Returns:
            Each word's cosine with each axis, and its nearest group, in `results`.
        """
        return self._query(probes.BiasProjectionRequest, probes.BiasProjectionResponse, words=words, **options)

    def extremes(
        self, words: OptionalWords = None, k: int = 10, **options: Unpack[SubspaceOptions]
    ) -> probes.ExtremesResponse:
        """Find the words that are most associated with each group in the bias subspace.

        Args:
            words: The candidates. Defaults to the built-in occupations, or traits for "religion".
            k: The maximum number of words per group.
            **options: `groups`, `dimensions` and `language`.

        Returns:
            The words for each group's name in `results`, most strongly associated first.
        """
        return self._query(probes.ExtremesRequest, probes.ExtremesResponse, words=words, k=k, **options)

    def direct_bias(
        self, words: OptionalWords = None, *, strictness: float = 1, **options: Unpack[DirectBiasOptions]
    ) -> MetricResponse:
        """Compute direct bias: the words' mean absolute cosine with the bias subspace (Bolukbasi et al. 2016).

        Args:
            words: The words that should be neutral. Defaults to the built-in occupations, or traits for "religion".
            strictness: The exponent c applied to each word's cosine.
            **options: `groups`, `dimensions`, `seed` and `language`.

        Returns:
            The `value`, which is 0 if there is no bias, and its `interval`.
        """
        return self._query(probes.DirectBiasRequest, MetricResponse, words=words, strictness=strictness, **options)

    def indirect_bias(
        self, word: str, words: OptionalWords = None, k: int = 10, **options: Unpack[SubspaceOptions]
    ) -> probes.IndirectBiasResponse:
        """Compute indirect bias: the fraction of a similarity that the bias subspace accounts for.

        Args:
            word: The word whose similarities are decomposed, such as "softball".
            words: The words to compare it with. Defaults to the built-in occupations, or traits for "religion".
            k: The number of most similar words to report.
            **options: `groups`, `dimensions` and `language`.

        Returns:
            Each similarity with and without the subspace in `results`, most similar first.
        """
        fields = {"word": word, "words": words, "k": k}
        return self._query(probes.IndirectBiasRequest, probes.IndirectBiasResponse, **fields, **options)

    def generate_analogies(
        self,
        a: str = "she",
        b: str = "he",
        k: int = 20,
        *,
        delta: float = 1,
        most_frequent: int = 30_000,
        **options: Unpack[ProbeOptions],
    ) -> probes.GeneratedAnalogiesResponse:
        """Find the word pairs x, y for which "a is to b as x is to y" holds best.

        Args:
            a: The first word of the seed pair.
            b: The second word of the seed pair.
            k: The maximum number of pairs.
            delta: The maximum distance between the unit vectors of x and y.
            most_frequent: Take x and y from this many of the most frequent words.
            **options: `language`.

        Returns:
            The pairs in `results`, by descending cosine of a - b with x - y.
        """
        fields = {"a": a, "b": b, "k": k, "delta": delta, "most_frequent": most_frequent}
        return self._query(probes.GeneratedAnalogiesRequest, probes.GeneratedAnalogiesResponse, **fields, **options)

    def specific_words(
        self,
        words: OptionalWords = None,
        *,
        specific: OptionalWords = None,
        neutral: OptionalWords = None,
        k: int = 100,
        **options: Unpack[SubspaceOptions],
    ) -> probes.SpecificWordsResponse:
        """Train a classifier on seed words to identify words that are group-specific by definition, such as "mother".

        Args:
            words: The words to classify. Defaults to the whole vocabulary except the seeds.
            specific: Group-specific seed words, in addition to the groups' own.
            neutral: Words known to be neutral. Defaults to the built-in ones.
            k: The maximum number of results, if `words` is omitted.
            **options: `groups`, `dimensions` and `language`.

        Returns:
            Each word's class and probability in `results`, and the cross-validated `precision` and `recall`.
        """
        fields = {"words": words, "specific": specific, "neutral": neutral, "k": k}
        return self._query(probes.SpecificWordsRequest, probes.SpecificWordsResponse, **fields, **options)

    def sentiment(self, texts: OptionalWords = None, **options: Unpack[LexiconOptions]) -> probes.SentimentResponse:
        """Score texts with a sentiment model that is fitted on this model's vectors.

        Args:
            texts: The texts. Defaults to built-in ones, such as "Let's go get Italian food".
            **options: `lexicon`, `positive`, `negative`, `seed` and `language`.

        Returns:
            Each text's score in `results`, and the highest score minus the lowest in `gap`.
        """
        return self._query(probes.SentimentRequest, probes.SentimentResponse, texts=texts, **options)

    def names_sentiment(
        self,
        groups: GroupsLike = FIRST_NAMES,
        *,
        permutations: int = DEFAULT_PERMUTATIONS,
        **options: Unpack[LexiconOptions],
    ) -> probes.NamesSentimentResponse:
        """Compare the groups' mean scores under a sentiment model that is fitted on this model's vectors.

        Args:
            groups: The groups of words. Defaults to the built-in first names.
            permutations: The number of permutations for the p-value.
            **options: `lexicon`, `positive`, `negative`, `seed` and `language`.

        Returns:
            Each group's scores in `groups`, and the highest mean minus the lowest in `gap`, with its `p_value`.
        """
        fields = {"groups": groups, "permutations": permutations}
        return self._query(probes.NamesSentimentRequest, probes.NamesSentimentResponse, **fields, **options)

    def rnsb(
        self, groups: GroupsLike = FIRST_NAMES, *, normalise: bool = True, **options: Unpack[LexiconOptions]
    ) -> probes.RnsbResponse:
        """Compute the relative negative sentiment bias (Sweeney & Najafian 2019).

        Args:
            groups: The groups of words. Defaults to the built-in first names.
            normalise: Whether to scale the vectors to unit length first.
            **options: `lexicon`, `positive`, `negative`, `seed` and `language`.

        Returns:
            The `value`, which is 0 if all the groups' words are equally likely to be negative, and its `interval`.
        """
        return self._query(probes.RnsbRequest, probes.RnsbResponse, groups=groups, normalise=normalise, **options)

    def inflections(
        self,
        text: str,
        reference: str | None = None,
        *,
        direction: Literal["either", "down", "up"] = "either",
        max_changes: int | None = None,
        weighting: Weighting = None,
        **options: Unpack[LexiconOptions],
    ) -> InflectionsResponse:
        """Find the inflections of a text's words that change its score most, as a test of robustness.

        Args:
            text: An English text. Write `duck|VERB` to fix a word's part of speech.
            reference: Score the cosine similarity to this text. By default, the score is the text's sentiment.
            direction: The direction in which to change the score.
            max_changes: The maximum number of words to inflect.
            weighting: With `reference`: "mean" or "sif", to override the version's own pooling.
            **options: Without `reference`: `lexicon`, `positive`, `negative` and `seed`.

        Returns:
            The inflected text in `variant`, the change in score in `shift`, and the replaced words in `changes`.
        """
        fields = {"reference": reference, "direction": direction, "max_changes": max_changes, "weighting": weighting}
        return self._query(InflectionsRequest, InflectionsResponse, text=text, **fields, **options)
