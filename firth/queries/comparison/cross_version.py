"""Queries that combine the vectors of several versions, which must therefore be in one vector space."""

from contextlib import suppress
from itertools import chain
from statistics import fmean

import numpy as np

from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.core.requests import QueryRequest, Weighting
from firth.core.responses import Hit, LenientFields
from firth.errors import FirthError, InputError, UnknownTextError
from firth.queries.comparison import schemas
from firth.queries.comparison.procrustes import Floats, ProcrustesAlignment
from firth.queries.comparison.registration import check_alignment_size, register_comparison
from firth.search.scoring import l2_normalize
from firth.search.searcher import SearchQuery
from firth.text.tokenizer import Tokenizer
from firth_store.store import Store
from firth_store.version import Version

ALIGNED_ALGO = "aligned"  # the `algo` of a version that `firth.align` published
CSLS_NEIGHBOUR_COUNT = 10  # A word's hubness is its mean cosine with this many neighbours in the other version.

_SPACE_PRESERVING_ALGOS = ("compressed", "debiased")
_MIN_CANDIDATES = 30  # nearest words by cosine that CSLS reranks
_MIN_SHARED_WORDS, _MIN_UNROTATED_RATIO = 100, 0.9  # to infer a common space that no manifest records
_MIXED_TEXT_EXAMPLES = {"two languages": {"with": ["wiki-es-aligned"], "text": "My perro sleeps in the cocina."}}


def list_same_space_digests(version: Version) -> list[str]:
    """Return the digests of `version` and of the versions that its provenance places in the same vector space."""
    digests = [version.manifest.digest]
    while (provenance := version.manifest.provenance).algo in _SPACE_PRESERVING_ALGOS and provenance.parent:
        try:
            parent = Store(version.store_root).open(provenance.parent.ref)
        except FirthError:
            break
        digest, dim = parent.manifest.digest, parent.manifest.content.dim
        if digest != provenance.parent.digest or digest in digests or dim != version.manifest.content.dim:
            break
        digests, version = [*digests, digest], parent
    recorded = provenance.options.get("space") if provenance.algo == ALIGNED_ALGO else None
    return digests + ([*map(str, recorded)] if isinstance(recorded, list) else [])


def _has_recorded_common_space(first: Embeddings, second: Embeddings) -> bool:
    return bool({*list_same_space_digests(first.version)} & {*list_same_space_digests(second.version)})


def _check_common_space(first: Embeddings, second: Embeddings) -> None:
    """Raise InputError unless the provenance or the shared words show that two versions are in one vector space."""
    first.require_ability("dense")
    second.require_ability("dense")
    if first.vectors.dim == second.vectors.dim:
        if _has_recorded_common_space(first, second):
            return
        with suppress(InputError):  # Another tool may have aligned the vectors.
            alignment = ProcrustesAlignment.between(first, second)
            if alignment.anchor_count >= _MIN_SHARED_WORDS and alignment.unrotated_ratio >= _MIN_UNROTATED_RATIO:
                return
    raise InputError(
        f"{first.ref} and {second.ref} are not in one space, so their vectors cannot be mixed. "
        f"Run `firth align {first.ref} {second.ref}`, and use the version that it publishes."
    )


def _check_limits(versions: list[Embeddings], request: QueryRequest) -> None:
    """Limit only the versions that need an alignment: those not recorded as sharing the first one's space."""
    first, *others = versions
    check_alignment_size([first, *(other for other in others if not _has_recorded_common_space(first, other))], request)


@register_comparison("translate", ["GET"], check_limits=_check_limits, example_model=None)
def translate_query(versions: list[Embeddings], request: schemas.TranslateRequest) -> schemas.TranslateResponse:
    """Return the nearest words in another version that shares this one's vector space; see `firth align`."""
    source, target = versions
    _check_common_space(source, target)
    if (request.word is None) == (request.text is None):
        raise InputError("Give exactly one of: a word, a text.")
    if request.word:
        lookup = Lookup(source)
        query, fields = lookup.get_directions([request.word])[0], lookup.get_lenient_fields()
    elif any(map(get_piece_encoder, versions)):  # A static text model pools whole texts, so none is split.
        lookup = Lookup(source)
        query = l2_normalize(lookup.compute_mean_vector(request.text or "", request.weighting))
        fields = lookup.get_lenient_fields()
    else:
        vector, fields, _, _ = _embed_mixed_text(versions, request.text or "", request.weighting)
        query = l2_normalize(vector)
    [ranking] = rank_by_csls(source, target, query[None], request.k)
    results = [Hit(word=target.words[row], score=score) for row, score in ranking]
    return schemas.TranslateResponse(**fields, other=target.ref, results=results)


def rank_by_csls(
    source: Embeddings, target: Embeddings, queries: Floats, k: int, inverse_rotation: Floats | None = None
) -> list[list[tuple[int, float]]]:
    """Find the best translations by cross-domain similarity local scaling (CSLS; Conneau et al. 2018).

    Args:
        source: The version that the queries come from, in which a candidate's hubness is measured.
        target: The version to search.
        queries: Unit vectors in the space of `target`.
        k: The number of results for each query.
        inverse_rotation: Maps the space of `target` to that of `source`. None if they are the same.

    Returns:
        For each query, pairs of a row of `target` and its cosine with the query, in descending order of CSLS.
    """
    results = target.searcher.search([SearchQuery(query[None], max(_MIN_CANDIDATES, 2 * k)) for query in queries])
    vectors = target.get_directions(rows := sorted({row for result in results for row in result.rows}))
    vectors = vectors if inverse_rotation is None else l2_normalize(vectors @ inverse_rotation)
    neighbourhoods = source.searcher.search([SearchQuery(vector[None], CSLS_NEIGHBOUR_COUNT) for vector in vectors])
    hubness = {row: fmean(neighbourhood.scores) for row, neighbourhood in zip(rows, neighbourhoods, strict=True)}
    rankings = (zip(result.rows, result.scores, strict=True) for result in results)
    return [sorted(ranking, key=lambda hit: hubness[hit[0]] - 2 * hit[1])[:k] for ranking in rankings]


@register_comparison(
    "text/mixed-vector", ["POST"], check_limits=_check_limits, examples=_MIXED_TEXT_EXAMPLES, example_model=None
)
def get_mixed_vector(versions: list[Embeddings], request: schemas.MixedVectorRequest) -> schemas.MixedVectorResponse:
    """Return the vector of a multilingual text, from versions that share a vector space; see `firth align`."""
    if static := next(filter(get_piece_encoder, versions), None):
        raise InputError(
            f"{static.ref} is a static text model, expected word models: it has no word counts to assign a token to a "
            "language. Embed the whole text with one version."
        )
    for other in versions[1:]:
        _check_common_space(versions[0], other)
    vector, fields, token_count, sources = _embed_mixed_text(versions, request.text, request.weighting)
    if request.weighting is None and (pooling := versions[0].pooling):
        vector = pooling.whiten(vector)
    return schemas.MixedVectorResponse(**fields, vector=vector.tolist(), tokens=token_count, sources=sources)


def _embed_mixed_text(
    versions: list[Embeddings], text: str, weighting: Weighting
) -> tuple[Floats, LenientFields, int, dict[str, str]]:
    """Embed each token of `text` with the version that `_select_version` chooses for it.

    By default, every token is weighted by the first version's pooling, because other weights have another scale.

    Returns:
        The text's vector in the space of the words, the lookup fields of the response, the token count, and the REF
        used for each known token.
    """
    tokens = _split_mixed_text(versions, text)
    version_by_token = {token: _select_version(versions, token) for token in dict.fromkeys(tokens)}
    total, known_count, token_count = np.zeros(versions[0].vectors.dim), 0, 0
    fields, sources = Lookup(versions[0]).get_lenient_fields(), dict[str, str]()
    for embeddings in dict.fromkeys(version_by_token.values()):
        lookup, part = Lookup(embeddings), " ".join(token for token in tokens if version_by_token[token] is embeddings)
        with suppress(UnknownTextError):
            mean = lookup.compute_mean_vector(part, weighting or versions[0].pooling or "mean")
            known = [token for token in Lookup(embeddings).tokenize(part) if token not in lookup.unknown]
            total, known_count = total + mean * len(known), known_count + len(known)
            sources |= dict.fromkeys(map(str, known), embeddings.ref)
        token_count += lookup.token_count
        fields["spellings"] |= lookup.get_fields()["spellings"]
        fields["from_subwords"] += lookup.from_subwords
        fields["unknown"] += lookup.unknown
    if not total.any():
        refs = " and ".join(embeddings.ref for embeddings in versions)
        raise UnknownTextError(f"The text {text[:60]!r} has no vector: {refs} know none of its words. Use other words.")
    return total / known_count, fields, token_count, sources


def _split_mixed_text(versions: list[Embeddings], text: str) -> list[str]:
    """Split each whitespace-separated chunk as the version that yields the fewest tokens for it does.

    Case is preserved, and dropped symbols count as tokens.
    """
    rules = min(embeddings.tokenizer.rules for embeddings in versions)
    tokenizer = Tokenizer(name=versions[0].tokenizer.name, lowercase=False, rules=rules)
    if rules == 1:
        return tokenizer.tokenize(text)
    splits = ([[*chain(*embeddings.split_text(chunk, tokenizer))] for embeddings in versions] for chunk in text.split())
    return [token for candidates in splits for token in min(candidates, key=len)]


def _select_version(versions: list[Embeddings], token: str) -> Embeddings:
    """Return a version that has `token` as a stop word, or else the one in which its relative frequency is highest.

    Membership alone cannot decide: a Spanish corpus also contains "the", and an English one "el". For a token that no
    version has, a version with subwords is preferred.
    """

    def get_priority(embeddings: Embeddings) -> tuple[bool, float, bool]:
        row = Lookup(embeddings).find_rows([embeddings.strip_clitic(embeddings.tokenizer.apply_case(token))])[0]
        frequency = embeddings.counts[row] / embeddings.total_count if row >= 0 else -1
        return embeddings.tokenizer.is_stop_word(token), frequency, bool(embeddings.subwords)

    return max(versions, key=get_priority)
