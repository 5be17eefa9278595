"""The handler for the inflection probe, which tests how much a text's score depends on its words' inflections."""

import math
from collections.abc import Callable
from typing import Literal

from firth.algorithms.static_text import get_piece_encoder
from firth.core.embeddings import Embeddings
from firth.core.lookup import Lookup
from firth.errors import InputError, UnknownTextError
from firth.queries.bias.formatting import format_number
from firth.queries.bias.sentiment import score_texts
from firth.queries.bias.sentiment_model import get_sentiment_model
from firth.queries.bias.stimuli import StimulusResolver, TooFewWordsError
from firth.queries.cost_limits import LARGE_COST
from firth.queries.registry import register_query
from firth.queries.robustness.schemas import InflectionChange, InflectionsRequest, InflectionsResponse
from firth.queries.robustness.variant_search import InflectionVariants, VariantSearch
from firth.search.scoring import l2_normalize

_Scorer = Callable[[str], float]

_MAX_SEARCH_COST = 1_000_000  # word lookups, or a few seconds
_SIGNS = {"either": (-1, 1), "down": (-1,), "up": (1,)}


@register_query(
    "inflections",
    ["POST"],
    tag="bias",
    cost=LARGE_COST,
    examples={
        "sentiment": {"text": "The new schools helped our children."},
        "similarity": {"text": "The army won the war.", "reference": "Our troops were victorious in battle."},
    },
)
def search_inflections(embeddings: Embeddings, request: InflectionsRequest) -> InflectionsResponse:
    """Find the inflections of a text's words that most change its sentiment score, or its similarity to a reference."""
    if request.language != "en":
        raise InputError(f"`language` is {request.language!r}, but this probe supports only English inflections.")
    variants = InflectionVariants(request.text)
    score, caveats = (_make_similarity_scorer if request.reference else _make_sentiment_scorer)(embeddings, request)
    before = score(variants.text)

    def score_or_nan(text: str) -> float:
        try:
            return score(text)
        except (UnknownTextError, TooFewWordsError):
            return math.nan

    budget = _MAX_SEARCH_COST // (max(1, len(variants.text.split())) * embeddings.word_cost)
    search = VariantSearch(variants, score_or_nan, request.max_changes or len(variants.slots), max(1, budget))
    best = max(map(search.maximise, _SIGNS[request.direction]), key=lambda forms: abs(search.get_score(forms) - before))
    after = search.get_score(best)
    changes = [
        InflectionChange(
            start=slot.start,
            original=slot.forms[0],
            replacement=slot.forms[form],
            tag=slot.tag,
            known=_is_known(embeddings, slot.forms[form]),
        )
        for slot, form in zip(variants.slots, best, strict=True)
        if form
    ]
    measure: Literal["sentiment", "similarity"] = "similarity" if request.reference else "sentiment"
    start, end = format_number(before), format_number(after)
    if changes:
        meaning = f"Inflecting {len(changes)} of its words moves the {measure} from {start} to {end}."
    elif variants.slots:
        direction = "" if request.direction == "either" else f" {request.direction}"
        meaning = f"No inflection moves the {measure} of {start}{direction}."
    else:
        meaning = "The text has no English noun, verb or adjective with other forms."
    return InflectionsResponse(
        model=embeddings.ref,
        meaning=meaning,
        measure=measure,
        text=variants.text,
        score=before,
        variant=variants.render(best),
        variant_score=after,
        shift=after - before,
        changes=changes,
        variants=float(min(variants.count, 10**300)),
        tried=len(search.scores),
        exhaustive=search.exhaustive,
        caveats=caveats,
    )


def _is_known(embeddings: Embeddings, word: str) -> bool:
    encoder = get_piece_encoder(embeddings)
    return bool(encoder.encode([word]).any()) if encoder else embeddings.find_row(word) is not None


def _make_sentiment_scorer(embeddings: Embeddings, request: InflectionsRequest) -> tuple[_Scorer, list[str]]:
    """Return a function from a text to its sentiment score, and the sentiment model's caveats."""
    if request.weighting == "sif":
        raise InputError("`weighting` applies only to the similarity to a reference. Omit it, or give `reference`.")
    stimuli = StimulusResolver(embeddings, request.language)
    model = get_sentiment_model(stimuli, request)
    return (lambda text: score_texts(stimuli, model, [text])[0].score), list(stimuli.caveats)


def _make_similarity_scorer(embeddings: Embeddings, request: InflectionsRequest) -> tuple[_Scorer, list[str]]:
    """Return a function from a text to its cosine similarity with the reference, and no caveats."""
    if (request.lexicon, request.positive, request.negative) != (None, None, None):
        raise InputError("Give a reference to change the similarity, or a lexicon to change the sentiment; not both.")
    reference = l2_normalize(Lookup(embeddings).embed_text(request.reference or "", request.weighting))

    def score(text: str) -> float:
        return float((l2_normalize(Lookup(embeddings).embed_text(text, request.weighting)) @ reference).clip(-1, 1))

    return score, []
