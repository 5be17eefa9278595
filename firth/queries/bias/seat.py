"""The Sentence Encoder Association Test (May, Wang, Bordia, Bowman & Rudinger 2019): WEAT on sentence vectors."""

from collections.abc import Mapping

import numpy as np

from firth.core.embeddings import Embeddings
from firth.core.requests import Weighting
from firth.errors import InputError
from firth.queries.bias import examples
from firth.queries.bias.bootstrap import Float64Array
from firth.queries.bias.schemas import SeatRequest, SeatResponse
from firth.queries.bias.sentences import build_sentences
from firth.queries.bias.sources import ProbeSource, embed_texts
from firth.queries.bias.stimuli import StimulusResolver, TooFewWordsError
from firth.queries.bias.weat import measure_association, resolve_weat_lists
from firth.queries.cost_limits import LARGE_COST, check_word_count
from firth.queries.registry import register_query
from firth.search.scoring import l2_normalize

_MAX_SERVED_CHARACTERS = 1_000_000
_MAX_SERVED_SENTENCES = 20_000


def _check_limits(embeddings: Embeddings, request: SeatRequest) -> None:
    texts = [text for by_word in build_sentences(request).values() for texts in by_word.values() for text in texts]
    if len(texts) > _MAX_SERVED_SENTENCES or sum(map(len, texts)) > _MAX_SERVED_CHARACTERS:
        raise InputError(
            f"Found {len(texts):,} sentences of {sum(map(len, texts)):,} characters in all; the server's limits are "
            f"{_MAX_SERVED_SENTENCES:,} and {_MAX_SERVED_CHARACTERS:,}. Use fewer words or `templates`."
        )
    check_word_count(embeddings, texts)


@register_query("bias/seat", ["POST"], tag="bias", cost=LARGE_COST, check_limits=_check_limits, examples=examples.SEAT)
def run_seat(source: ProbeSource, request: SeatRequest) -> SeatResponse:
    """Run the Sentence Encoder Association Test: WEAT on the vectors of short sentences that contain the words.

    The paper permutes sentences. Those of one word are not independent, so that p-value is too small; here the
    permutation test and the bootstrap keep each word's sentences together.
    """
    sentences = build_sentences(request)
    # The sentences of an unknown word would have the vectors of their templates, so that word must count as missing.
    resolver = StimulusResolver(source, request.language, as_texts=True)
    resolve_weat_lists(resolver, {role: list(by_word) for role, by_word in sentences.items()})
    used = {role: {word: sentences[role][word] for word in words} for role, words in resolver.used.items()}
    x, y, a, b = (_embed_sentences(source, used[role], request.weighting) for role in "xyab")
    if request.language != "en" and (not request.templates or request.target_kind or request.attribute_kind):
        resolver.mark_unreliable("The built-in templates are English. Give templates in the model's language.")
    axis = a.mean(axis=(0, 1)) - b.mean(axis=(0, 1))
    response = measure_association(resolver, request, x @ axis, y @ axis)
    fields = dict(response) | {"probe": "seat", "meaning": f"In sentences: {response.meaning}"}
    return SeatResponse.model_validate(fields | {"sentences": used})


def _embed_sentences(source: ProbeSource, sentences: Mapping[str, list[str]], weighting: Weighting) -> Float64Array:
    """Return the unit vectors of each word's sentences, with shape (words, sentences, dim)."""
    texts = [text for word_sentences in sentences.values() for text in word_sentences]
    vectors = embed_texts(source, texts, weighting)
    if not (is_nonzero := vectors.any(axis=1)).all():
        text = texts[int(np.argmin(is_nonzero))]
        raise TooFewWordsError(f"{source.ref} has no vector for the sentence {text[:60]!r}. Use other `templates`.")
    return l2_normalize(vectors).reshape(len(sentences), -1, vectors.shape[1])
