"""Text output of the bias probes."""

from itertools import chain

from firth.queries.bias import schemas
from firth.queries.bias.formatting import format_interval, format_number, format_p_value
from firth_app.cli.output import Rows, escape_controls, format_list, format_optional, format_table

_MAX_WORDS_SHOWN = 40


def format_probe(response: schemas.ProbeResponse) -> str:
    """Format a probe's interpretation and caveats, its results, and the words that it used."""
    word_lists = {f"used {role}": words for role, words in response.used.items()}
    word_lists |= {f"missing {role}": words for role, words in response.missing.items()}
    word_lists["also ordinary words"] = response.merged
    notes = [(label, format_list(words, _MAX_WORDS_SHOWN)) for label, words in word_lists.items() if words]
    sentences = map(escape_controls, [response.meaning, *(f"Caution: {caveat}" for caveat in response.caveats)])
    rows = list(_format_rows(response))
    results = format_table(rows, "<" * len(rows[0])) if len(rows) > 1 else ""
    sections = ["\n".join(sentences), results, format_table([("model", response.model), *notes], "<<")]
    return "\n\n".join(filter(None, sections))


def _format_rows(response: schemas.ProbeResponse) -> Rows:
    match response:
        case schemas.AssociationResponse(p_value=p_value, p_method=method, permutations=permutations):
            yield "effect size", f"{response.effect_size:.4f}"
            yield "95% interval", format_interval(response.interval)
            yield "p-value", f"{p_value:.4g} (one-sided; {method}, {permutations:,} permutations)"
        case schemas.WefatResponse(results=effects):
            yield "word", "effect size", "95% interval", "p", "adjusted p"
            for effect in effects:
                p_values = map(format_p_value, (effect.p_value, effect.p_adjusted))
                yield effect.word, _format_signed(effect.effect_size), format_interval(effect.interval), *p_values
        case schemas.NamesSentimentResponse(groups=groups) | schemas.RnsbResponse(groups=groups):
            yield "group", "negativity" if isinstance(response, schemas.RnsbResponse) else "mean score", "95% interval"
            for name, score in groups.items():
                yield name, _format_signed(score.mean), format_interval(score.interval)
        case schemas.MetricResponse():
            yield response.probe, f"{response.value:z.4f}"
            yield "95% interval", format_interval(response.interval)
        case schemas.SubspaceResponse(axes=axes, sets=set_count):
            yield "axis", "explains", "positive", "negative", "sets that agree"
            for number, axis in enumerate(axes, 1):
                variance = f"{axis.explained_variance:.1%}"
                yield number, variance, axis.positive, axis.negative, f"{axis.agreeing}/{set_count}"
        case schemas.BiasProjectionResponse(results=results) | schemas.ExtremesResponse(results=results):
            yield "word", "leans to", "projection"
            for entry in chain(*results.values()) if isinstance(results, dict) else results:
                yield entry.word, entry.group or "none", " ".join(map(_format_signed, entry.projection))
        case schemas.IndirectBiasResponse():
            yield "word", "similarity", "without the subspace", "share"
            for result in response.results:
                similarities = map(_format_signed, (result.similarity, result.without))
                yield result.word, *similarities, format_optional(result.share, "z.0%", "")
        case schemas.GeneratedAnalogiesResponse():
            yield response.a, response.b, "score"
            yield from ((pair.x, pair.y, format_number(pair.score)) for pair in response.results)
        case schemas.SpecificWordsResponse():
            yield "word", "class", "probability"
            for word in response.results:
                yield word.word, "specific" if word.specific else "neutral", format_number(word.probability)
        case schemas.SentimentResponse():
            yield "score", "text"
            yield from ((_format_signed(result.score), result.text) for result in response.results)


def _format_signed(value: float) -> str:
    return f"{value: z.3f}"
