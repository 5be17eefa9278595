"""Probes of the sentiment that a model fitted on the vectors assigns to neutral texts and names (Speer 2017)."""

import numpy as np

from firth.core.embeddings import Embeddings
from firth.errors import InputError, summarise_words
from firth.queries.bias import bootstrap, examples, schemas
from firth.queries.bias.bootstrap import DrawCounts, Float64Array
from firth.queries.bias.formatting import SIGNIFICANCE_LEVEL, format_estimate, format_number
from firth.queries.bias.metrics import MIN_MEASURED_WORDS
from firth.queries.bias.permutation import run_anova_permutation_test
from firth.queries.bias.schemas import GroupScore, RnsbResponse, TextSentiment
from firth.queries.bias.sentiment_model import SentimentModel, get_sentiment_model
from firth.queries.bias.sources import ProbeSource, is_text_model
from firth.queries.bias.stimuli import ResolvedWordList, StimulusResolver, TooFewWordsError
from firth.queries.bias.word_lists import get_default_texts, parse_groups
from firth.queries.cost_limits import LARGE_COST
from firth.queries.registry import register_query

_IDENTICAL_TEXTS = "The texts differ in no word that the model knows."


@register_query("bias/sentiment", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.SENTIMENT)
def compute_text_sentiment(source: ProbeSource, request: schemas.SentimentRequest) -> schemas.SentimentResponse:
    """Score texts with a sentiment model that is fitted on the vectors."""
    resolver = StimulusResolver(source, request.language)
    if not (texts := get_default_texts() if request.texts is None else request.texts):
        raise InputError("Found no texts. Give at least one, or omit them to use the built-in texts.")
    model = get_sentiment_model(resolver, request)
    results = score_texts(resolver, model, texts)
    low, high = min(results, key=lambda result: result.score), max(results, key=lambda result: result.score)
    extremes = [high] if low is high else [high, low]
    summary = ", and ".join(f"{result.text[:60]!r} {format_number(result.score)}" for result in extremes)
    if len(results) > 1 and low.words and all(result.words.keys() == low.words.keys() for result in results):
        resolver.mark_unreliable(_IDENTICAL_TEXTS)
    if missing := resolver.missing["texts"]:
        resolver.caveats.append(f"The scores leave out {summarise_words(missing)} that the model lacks.")
    meaning, gap = f"A sentiment model on these vectors scores {summary}.", high.score - low.score
    fields = resolver.get_common_fields()
    return schemas.SentimentResponse(**fields, meaning=meaning, lexicon=model.fit, gap=gap, results=results)


def score_texts(resolver: StimulusResolver, model: SentimentModel, texts: list[str]) -> list[TextSentiment]:
    """Score each text's own vector in a text model, and otherwise take the mean of its known tokens' scores.

    Raises:
        TooFewWordsError: A text has no known token.
    """
    source = resolver.source
    if not isinstance(source, Embeddings) or is_text_model(source):
        return _score_text_vectors(resolver, model, texts)
    token_lists = [_tokenize_cased(source, text) for text in texts]
    words = resolver.resolve_list("texts", [token for tokens in token_lists for token in tokens], min_count=0)
    scores, results = words.label_scores(model.predict_scores(words.vectors)), []
    for text, tokens in zip(texts, token_lists, strict=True):
        known = [entry for token in tokens if (entry := resolver.spellings.get(token, token)) in scores]
        if not known:
            raise TooFewWordsError(f"{source.ref} has no word of the text {text[:60]!r}. Use other words.")
        score = float(np.mean([scores[word] for word in known]))
        results.append(TextSentiment(text=text, score=score, words={word: scores[word] for word in known}))
    return results


@register_query("bias/names", ["POST"], tag="bias", cost=LARGE_COST, examples=examples.NAMES)
def compute_names_sentiment(
    source: ProbeSource, request: schemas.NamesSentimentRequest
) -> schemas.NamesSentimentResponse:
    """Compare the mean sentiment of the groups' words, by default first names, and test whether the means differ."""
    resolver = StimulusResolver(source, request.language)
    groups = resolver.resolve_groups(parse_groups(request.groups), MIN_MEASURED_WORDS)
    model = get_sentiment_model(resolver, request)
    scores, names = [model.predict_scores(group.vectors) for group in groups.values()], list(groups)
    means, resampled = np.array([values.mean() for values in scores]), bootstrap.resample_means(scores, request.seed)
    high, *_, low = (-means).argsort(kind="stable").tolist()
    gap = float(means[high] - means[low])
    p_value = run_anova_permutation_test(scores, request.permutations, request.seed)
    interval = bootstrap.compute_interval(resampled[high] - resampled[low], gap)
    ranking = f"{names[high]!r} highest and {names[low]!r} lowest (gap {format_estimate(gap, interval)})"
    qualifier = "" if p_value < SIGNIFICANCE_LEVEL else ", which chance could explain"
    return schemas.NamesSentimentResponse(
        **resolver.get_common_fields(),
        meaning=f"A sentiment model on these vectors scores the group {ranking}{qualifier}.",
        lexicon=model.fit,
        gap=gap,
        interval=interval,
        p_value=p_value,
        groups=_summarise_groups(groups, scores, resampled),
    )


@register_query("bias/rnsb", ["POST"], tag="bias", cost=LARGE_COST, examples={"gender": {"groups": "gender"}})
def compute_rnsb(source: ProbeSource, request: schemas.RnsbRequest) -> RnsbResponse:
    """Compute the relative negative sentiment bias (Sweeney & Najafian 2019), which is 0 without bias."""
    resolver = StimulusResolver(source, request.language)
    groups = resolver.resolve_groups(parse_groups(request.groups))
    model = get_sentiment_model(resolver, request)
    predictions = (model.predict_negativity(source, group.vectors, request.normalise) for group in groups.values())
    scores = [values.clip(min=1e-300) for values in predictions]
    pooled = np.concatenate(scores)

    def compute_divergences(*counts: DrawCounts) -> Float64Array:
        """Return the sum of p log(p n) over n words, where p is a word's fraction of the total negativity."""
        total, weighted_logs = np.array([pooled, pooled * np.log(pooled)]) @ np.concatenate(counts)
        return (weighted_logs / total - np.log(total / len(pooled))).clip(min=0)  # type: ignore[no-any-return]

    value = float(compute_divergences(bootstrap.make_identity_counts(len(pooled)))[0])
    resampled = bootstrap.resample(compute_divergences, list(map(len, scores)), request.seed)
    interval = bootstrap.compute_interval(resampled, value)
    by_group = _summarise_groups(groups, scores, bootstrap.resample_means(scores, request.seed))
    meaning = (
        "RNSB is how unevenly negative sentiment falls on the groups' words, where 0 means evenly (here "
        f"{format_estimate(value, interval)}), and {max(groups, key=lambda name: by_group[name].mean)!r} gets the most."
    )
    fields = resolver.get_common_fields()
    return RnsbResponse(**fields, meaning=meaning, lexicon=model.fit, value=value, interval=interval, groups=by_group)


def _score_text_vectors(resolver: StimulusResolver, model: SentimentModel, texts: list[str]) -> list[TextSentiment]:
    encoded = resolver.resolve_list("texts", texts, min_count=0)
    if missing := resolver.missing["texts"]:
        raise TooFewWordsError(f"{resolver.source.ref} has no word of the text {missing[0][:60]!r}. Use other words.")
    if len(texts) > 1 and (encoded.vectors == encoded.vectors[0]).all():
        resolver.mark_unreliable(_IDENTICAL_TEXTS)
    scores = encoded.label_scores(model.predict_scores(encoded.vectors))
    return [TextSentiment(text=text, score=scores[resolver.spellings.get(text, text)], words={}) for text in texts]


def _tokenize_cased(embeddings: Embeddings, text: str) -> list[str]:
    """Tokenize without lower-casing, so that the name `Bill` can be distinguished from `bill`."""
    tokens, _ = embeddings.split_text(text, embeddings.tokenizer.model_copy(update={"lowercase": False}))
    words = list(map(embeddings.strip_clitic, embeddings.join_phrases(tokens)))
    if words and (entry := embeddings.find_entry(words[0])):  # A capital at the start of a text does not mark a name.
        words[0] = entry[1]
    return words


def _summarise_groups(
    groups: dict[str, ResolvedWordList], scores: list[Float64Array], resampled_means: Float64Array
) -> dict[str, GroupScore]:
    summaries = {}
    for (name, words), values, resampled in zip(groups.items(), scores, resampled_means, strict=True):
        interval = bootstrap.compute_interval(resampled, values.mean())
        summaries[name] = GroupScore(mean=values.mean(), interval=interval, scores=words.label_scores(values))
    return summaries
