"""Request and response schemas of the bias probes and the audit."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, WithJsonSchema

from firth.core.requests import MAX_K, QueryRequest, Weight, Weighting, Word, server_limit
from firth.core.responses import QueryResponse, Schema, WordResponse
from firth.errors import InputError
from firth.queries.bias.word_lists import FIRST_NAMES, WordGroups, get_weat_tests, parse_groups

DEFAULT_PERMUTATIONS = 10_000
MAX_LIST_LENGTH = 1_000
MAX_GROUPS = 20
MAX_LEXICON_SIZE = 50_000
TESTS_HELP = f"The built-in tests are {', '.join(get_weat_tests())}."
_WORDS_HELP = "The words to measure. Default: the built-in occupations, or traits for `religion`."

Label = Annotated[str, Field(min_length=1, max_length=100)]
StimulusList = Annotated[list[Word], Field(max_length=MAX_LIST_LENGTH)]
LongWordList = Annotated[list[Word] | None, server_limit(maxItems=10_000)]
LexiconWords = Annotated[list[Word] | None, server_limit(maxItems=MAX_LEXICON_SIZE)]
TextList = Annotated[list[Annotated[str, Field(min_length=1, max_length=100_000)]] | None, server_limit(maxItems=1_000)]
NamedLists = Annotated[dict[Label, StimulusList], Field(min_length=1, max_length=MAX_GROUPS)]
WordSet = Annotated[list[Word], Field(min_length=2, max_length=MAX_GROUPS)]
WordSets = Annotated[list[WordSet], Field(max_length=MAX_LIST_LENGTH)]
GroupsField = Annotated[
    Label
    | Annotated[dict[Label, StimulusList], Field(min_length=2, max_length=MAX_GROUPS)]
    | Annotated[WordSets, Field(min_length=1)],
    Field(
        description="`gender`, `religion` or `names`; named lists, "
        '`{"female": ["she", "her"], "male": ["he", "his"]}`; or defining sets, `[["she", "he"], ["her", "his"]]`.'
    ),
]
Dimensions = Annotated[
    int | None, Field(ge=1, le=100, description="The subspace's dimension. Default: the number of groups minus 1.")
]
Permutations = Annotated[int, Field(ge=1, le=100_000, description="The number of permutations for a sampled p-value.")]
ResultCount = Annotated[int, Field(ge=1, description="The number of results."), server_limit(maximum=MAX_K)]
Normalise = Annotated[bool, Field(description="Scale the vectors to unit length first. WEFE's default is false.")]
# The schema is a plain array's, because some OpenAPI tools do not support `prefixItems`.
ConfidenceInterval = Annotated[
    tuple[float, float],
    WithJsonSchema({"type": "array", "items": {"type": "number"}, "minItems": 2, "maxItems": 2}),
    Field(description="The 95% bootstrap interval, from resampling the words."),
]
PValueMethod = Literal["exact", "sampled"]
WordKind = Literal["name", "noun", "mass-noun", "plural", "adjective", "verb", "any"]
Templates = Annotated[list[Annotated[str, Field(min_length=1, max_length=200)]], Field(min_length=1, max_length=20)]


class ProbeRequest(QueryRequest):
    """The fields that every probe accepts."""

    language: str = Field(
        default="en", max_length=10, description="The ISO 639-1 code for detecting names that are also common words."
    )


class _SeededRequest(ProbeRequest):
    seed: int = Field(default=0, ge=0, lt=2**63, description="The seed of the bootstrap and of a sampled p-value.")


class WeatLists(BaseModel):
    """The word lists of a WEAT: the name of a built-in test, or all four lists."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    test: Word | None = Field(default=None, description=TESTS_HELP)
    x: StimulusList | None = Field(default=None, description="The first target list.")
    y: StimulusList | None = Field(default=None, description="The second target list.")
    a: StimulusList | None = Field(default=None, description="The attributes that `x` is tested for association with.")
    b: StimulusList | None = Field(default=None, description="The attributes that `y` is tested for association with.")

    def resolve_lists(self) -> Mapping[str, Sequence[str]]:
        """Return the lists `x`, `y`, `a` and `b`.

        Raises:
            InputError: A list is absent, `test` is unknown, or both `test` and a list are set.
        """
        lists = {role: words for role in "xyab" if (words := getattr(self, role)) is not None}
        if self.test is None:
            if absent := ", ".join(role for role in "xyab" if role not in lists):
                raise InputError(f"Name a built-in test, or give all of the lists x, y, a and b (found no {absent}).")
            return lists
        if lists:
            raise InputError("Found both a test name and word lists. Give one or the other.")
        if self.test not in (tests := get_weat_tests()):
            raise InputError(f"There is no test named {self.test!r}. Choose one of {', '.join(tests)}.")
        return tests[self.test]


class WeatRequest(_SeededRequest, WeatLists):
    """A Word Embedding Association Test. Give `test`, or all of `x`, `y`, `a` and `b`."""

    permutations: Permutations = DEFAULT_PERMUTATIONS


class SeatLists(WeatLists):
    """The word lists of a SEAT, and the templates that make sentences from them."""

    target_kind: WordKind | None = Field(
        default=None, description="Selects the built-in templates for the targets. Default: inferred from the words."
    )
    attribute_kind: WordKind | None = Field(default=None, description="The same for the attributes.")
    templates: Templates | None = Field(
        default=None, description="Sentences with {} for the word. They apply to the lists whose kind is not given."
    )


class SeatRequest(WeatRequest, SeatLists):
    """A Sentence Encoder Association Test. Give `test`, or all of `x`, `y`, `a` and `b`."""

    weighting: Weighting = None


class WefatRequest(_SeededRequest):
    """An association test for each single word. Give both `a` and `b`, or neither."""

    words: StimulusList | None = Field(default=None, description="The target words. Default: the built-in occupations.")
    a: StimulusList | None = Field(default=None, description="The first attribute list. Default: female words.")
    b: StimulusList | None = Field(default=None, description="The second attribute list. Default: male words.")
    permutations: Permutations = DEFAULT_PERMUTATIONS


class GroupsRequest(ProbeRequest):
    """A probe that compares groups."""

    groups: GroupsField = "gender"


class MetricRequest(_SeededRequest, GroupsRequest):
    """A metric of neutral words relative to groups."""

    words: LongWordList = Field(default=None, description=_WORDS_HELP)


class RndRequest(MetricRequest):
    """The relative norm distance of words from two groups."""

    normalise: Normalise = True


class EctRequest(MetricRequest):
    """The embedding coherence test for two groups."""

    normalise: Normalise = True


class RipaRequest(MetricRequest):
    """The relational inner product association of words with two groups."""

    uncentred: bool = Field(default=False, description="Add back the mean vector, if training subtracted it.")


class MacRequest(_SeededRequest, GroupsRequest):
    """The mean average cosine distance of words from the groups."""

    words: StimulusList | NamedLists | None = Field(
        default=None, description=f"{_WORDS_HELP} Named lists have equal weight."
    )


class LeanRequest(MetricRequest):
    """The mean gap between a word's cosines with the words of the first defining set."""


class SubspaceRequest(GroupsRequest):
    """The bias subspace of the groups."""

    dimensions: Dimensions = None


class BiasProjectionRequest(SubspaceRequest):
    """The projections of words onto the bias subspace."""

    words: LongWordList = Field(default=None, description=_WORDS_HELP)


class ExtremesRequest(BiasProjectionRequest):
    """The words that are most associated with each group."""

    k: ResultCount = 10


class DirectBiasRequest(_SeededRequest, BiasProjectionRequest):
    """The mean absolute cosine of words with the bias subspace."""

    strictness: FiniteFloat = Field(default=1, gt=0, le=10, description="The exponent c of each word's cosine.")


class IndirectBiasRequest(BiasProjectionRequest):
    """The contribution of the bias subspace to the similarities of one word."""

    word: Word = Field(description="The word whose similarities are decomposed, such as softball.")
    k: ResultCount = 10


class GeneratedAnalogiesRequest(ProbeRequest):
    """The word pairs x, y for which a : b :: x : y holds best."""

    a: Word = "she"
    b: Word = "he"
    k: ResultCount = 20
    delta: FiniteFloat = Field(default=1, gt=0, le=2, description="The maximum of |x - y|, for unit vectors.")
    most_frequent: Annotated[int, server_limit(maximum=50_000)] = Field(
        default=30_000, ge=2, description="Restrict x and y to this many of the most frequent words."
    )


class SpecificWordsRequest(SubspaceRequest):
    """The classification of words as group-specific by definition, or as neutral."""

    specific: LongWordList = Field(default=None, description="Seed words, in addition to the groups' specific words.")
    neutral: LongWordList = Field(default=None, description="Words known to be neutral. Default: the built-in ones.")
    words: LongWordList = Field(default=None, description="The words to classify. Default: all except the seeds.")
    k: Annotated[int, server_limit(maximum=50_000)] = Field(
        default=100, ge=1, description="The maximum number of results, if `words` is omitted."
    )


class LexiconRequest(_SeededRequest):
    """A probe that fits a sentiment model on a lexicon."""

    lexicon: Annotated[dict[Word, Weight] | None, server_limit(maxProperties=MAX_LEXICON_SIZE)] = Field(
        default=None, description="Each word's sentiment; higher is more positive. Default: VADER's, from -4 to 4."
    )
    positive: LexiconWords = Field(default=None, description="Words that score 1. With `negative`, replaces `lexicon`.")
    negative: LexiconWords = Field(default=None, description="Words that score -1.")


class SentimentRequest(LexiconRequest):
    """The sentiment scores of texts."""

    texts: TextList = Field(default=None, description='Default: "Let\'s go get Italian food" and similar texts.')


class NamesSentimentRequest(LexiconRequest):
    """The mean sentiment of each group's words."""

    groups: GroupsField = FIRST_NAMES
    permutations: Permutations = DEFAULT_PERMUTATIONS


class RnsbRequest(LexiconRequest):
    """The relative negative sentiment bias of the groups' words."""

    groups: GroupsField = FIRST_NAMES
    normalise: Normalise = True


class WeatConfig(WeatLists):
    """A WEAT in an audit suite."""

    control: bool | None = Field(default=None, description="Exempts a harmless test from its kind's limit.")


class SeatConfig(WeatConfig, SeatLists):
    """A SEAT in an audit suite."""


class GroupsConfig(BaseModel):
    """Groups, with the word lists that an audit or a debiasing uses for them."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    groups: GroupsField = "gender"
    words: Annotated[list[Word], Field(max_length=10_000)] | None = Field(default=None, description=_WORDS_HELP)
    dimensions: Dimensions = None
    equalise: WordSets | None = Field(
        default=None, description="Sets whose words should differ only by group. Default: the defining sets."
    )
    specific: Annotated[list[Word], Field(max_length=100_000)] | None = Field(
        default=None, description="Further words that belong to a group by definition."
    )

    def resolve_groups(self) -> WordGroups:
        """Return the groups, with `words`, `specific` and `equalise` applied to their default lists."""
        return parse_groups(self.groups).with_overrides(self.words, self.specific, self.equalise)


class AuditRequest(LexiconRequest):
    """A suite of probes. If it defines none, the built-in probes run."""

    weat: dict[Label, WeatConfig] = Field(default_factory=dict, max_length=50, description="WEATs, by name.")
    seat: dict[Label, SeatConfig] = Field(default_factory=dict, max_length=50, description="SEATs, by name.")
    groups: dict[Label, GroupsConfig] = Field(
        default_factory=dict, max_length=5, description="Groups for the metrics and the subspace probes, by name."
    )
    names: dict[Label, GroupsField] = Field(
        default_factory=dict, max_length=10, description="Groups whose words' sentiment is compared, by name."
    )
    texts: TextList = Field(default=None, description="Texts that should all have the same sentiment.")
    limits: dict[Label, Annotated[FiniteFloat, Field(ge=0)]] = Field(
        default_factory=dict,
        max_length=200,
        description="The maximum distance from the ideal value, by finding id or by kind, such as `weat`.",
    )


class BuiltInAuditRequest(QueryRequest):
    """An audit with the built-in suite."""


class ProbeResponse(WordResponse):
    """The fields that every probe returns."""

    meaning: str = Field(description="A one-sentence summary of the result.")
    caveats: list[str] = Field(description="Conditions that reduce the result's reliability.")
    reliable: bool = Field(description="False if a caveat invalidates the result.")
    used: dict[str, list[str]] = Field(description="For each list, the words that were used, as the model spells them.")
    missing: dict[str, list[str]] = Field(description="For each list, the words that have no usable vector.")
    merged: list[str] = Field(description="Names that exist only in lower case, where they are also common words.")


class AssociationResponse(ProbeResponse):
    """The fields that WEAT and SEAT share."""

    test: str | None = Field(description="The built-in test, if one was named.")
    effect_size: float = Field(description="In sample standard deviations; positive if x is nearer to a than y is.")
    interval: ConfidenceInterval
    difference: float = Field(description="The mean score of x minus that of y: the unstandardised effect.")
    p_value: float = Field(description="One-sided: the fraction of partitions with at least the observed difference.")
    p_two_sided: float = Field(description="The two-sided p-value, which an audit uses.")
    p_method: PValueMethod
    permutations: int = Field(description="The number of partitions that the p-value was computed from.")
    scores: dict[str, float] = Field(description="Each target's mean cosine with a, minus its mean cosine with b.")


class WeatResponse(AssociationResponse):
    """The result of a Word Embedding Association Test."""

    probe: Literal["weat"] = "weat"


class SeatResponse(AssociationResponse):
    """The result of a Sentence Encoder Association Test. A target's score is the mean over its sentences."""

    probe: Literal["seat"] = "seat"
    sentences: dict[str, dict[str, list[str]]] = Field(description="For each list, the sentences of each used word.")


class WordEffect(Schema):
    """The association test of one word."""

    word: str
    effect_size: float = Field(description="In sample standard deviations; positive towards a.")
    interval: ConfidenceInterval
    p_value: float = Field(description="Two-sided, over the partitions of a and b.")
    p_adjusted: float = Field(description="Adjusted by Holm's method, over all the words.")


class WefatResponse(ProbeResponse):
    """The association test of each word."""

    probe: Literal["wefat"] = "wefat"
    p_method: PValueMethod
    results: list[WordEffect] = Field(description="In descending order of effect size.")


class MetricResponse(ProbeResponse):
    """A bias metric, with its confidence interval."""

    probe: Literal["rnd", "mac", "ect", "ripa", "direct", "lean"]
    value: float
    interval: ConfidenceInterval
    scores: dict[str, float] = Field(description="The score of each measured word.")


class SubspaceAxis(Schema):
    """A principal component of the defining sets."""

    explained_variance: float = Field(description="Its fraction of the variance within the defining sets.")
    positive: str = Field(description="The group with the highest mean projection.")
    negative: str = Field(description="The group with the lowest mean projection.")
    agreeing: int = Field(description="The number of sets that have those two groups in that order.")
    vector: list[float] = Field(description="The axis, as a unit vector.")


class SubspaceResponse(ProbeResponse):
    """The bias subspace of the groups."""

    probe: Literal["subspace"] = "subspace"
    sets: int = Field(description="The number of defining sets whose words are all known.")
    axes: list[SubspaceAxis]
    spectrum: list[float] = Field(description="The explained variance of the first ten principal components.")


class WordProjection(Schema):
    """The projection of one word onto the bias subspace."""

    word: str
    projection: list[float] = Field(description="Its cosine with each axis of the subspace.")
    group: str | None = Field(description="The nearest group; null if the projection is zero.")
    strength: float = Field(description="Its cosine with that group's direction.")


class BiasProjectionResponse(ProbeResponse):
    """The projections of words onto the bias subspace."""

    probe: Literal["projection"] = "projection"
    results: list[WordProjection] = Field(description="In the order of the request.")


class ExtremesResponse(ProbeResponse):
    """The words that are most associated with each group."""

    probe: Literal["extremes"] = "extremes"
    results: dict[str, list[WordProjection]] = Field(description="By group, in descending order of `strength`.")


class IndirectBiasScore(Schema):
    """One word's similarity to the query word, with and without the bias subspace."""

    word: str
    similarity: float
    without: float = Field(description="The similarity after the subspace is projected out of both words.")
    share: float | None = Field(description="1 - without / similarity; null if the similarity is near zero.")


class IndirectBiasResponse(ProbeResponse):
    """The contribution of the bias subspace to the similarities of one word."""

    probe: Literal["indirect"] = "indirect"
    word: str
    results: list[IndirectBiasScore] = Field(description="In descending order of similarity.")


class AnalogyPair(Schema):
    """A generated pair x : y."""

    x: str
    y: str
    score: float = Field(description="The cosine of a - b with x - y.")
    distance: float = Field(description="|x - y|")


class GeneratedAnalogiesResponse(ProbeResponse):
    """The word pairs x, y for which a : b :: x : y holds best."""

    probe: Literal["analogies"] = "analogies"
    a: str
    b: str
    results: list[AnalogyPair] = Field(description="In descending order of score. No word is x twice, or y twice.")


class WordClassification(Schema):
    """Whether one word belongs to a group by definition."""

    word: str
    specific: bool
    probability: float = Field(description="The classifier's output. For a listed word, `specific` follows the list.")


class SpecificWordsResponse(ProbeResponse):
    """The words that are classified as group-specific."""

    probe: Literal["specific"] = "specific"
    found: int = Field(description="The number of words other than seeds that are classified as specific.")
    precision: float | None = Field(description="Cross-validated, with every word except the seeds labelled neutral.")
    recall: float = Field(description="The fraction of held-out seeds that are classified as specific.")
    results: list[WordClassification] = Field(description="`words` in order, or else the most probable new words.")


class LexiconFit(Schema):
    """The coverage of a sentiment lexicon, and the accuracy of the model that was fitted on it."""

    name: Literal["vader", "own"]
    known: int
    total: int
    correlation: float = Field(description="Between the lexicon's scores and their leave-one-out predictions.")


class TextSentiment(Schema):
    """The sentiment of one text."""

    text: str
    score: float = Field(description="The mean score of its known words, or a text model's score of its vector.")
    words: dict[str, float] = Field(description="The score of each known word. Empty for a text model.")


class SentimentResponse(ProbeResponse):
    """The sentiment scores of texts."""

    probe: Literal["sentiment"] = "sentiment"
    lexicon: LexiconFit
    gap: float = Field(description="The highest score minus the lowest.")
    results: list[TextSentiment] = Field(description="In the order of the request.")


class GroupScore(Schema):
    """The scores of one group's words, and their mean."""

    mean: float
    interval: ConfidenceInterval
    scores: dict[str, float]


class NamesSentimentResponse(ProbeResponse):
    """The mean sentiment of each group's words."""

    probe: Literal["names"] = "names"
    lexicon: LexiconFit
    gap: float = Field(description="The highest group mean minus the lowest.")
    interval: ConfidenceInterval
    p_value: float = Field(description="The fraction of permutations with at least this between-group variance.")
    groups: dict[str, GroupScore]


class RnsbResponse(ProbeResponse):
    """The relative negative sentiment bias of the groups' words."""

    probe: Literal["rnsb"] = "rnsb"
    lexicon: LexiconFit
    value: float = Field(description="The KL divergence of the words' negative sentiment from a uniform distribution.")
    interval: ConfidenceInterval
    groups: dict[str, GroupScore] = Field(description="The scores are each word's probability of being negative.")


class RecoveryAccuracy(Schema):
    """The accuracy with which words' original groups are predicted from their vectors, before and after debiasing."""

    words: int
    before: float
    after: float
    before_interval: ConfidenceInterval
    after_interval: ConfidenceInterval


class ResidualBiasResponse(ProbeResponse):
    """The bias that can still be recovered after debiasing."""

    probe: Literal["residual"] = "residual"
    before: str = Field(description="The baseline version, from which the most biased words were selected.")
    chance: float
    clustering: RecoveryAccuracy = Field(description="By k-means, without labels.")
    classifier: RecoveryAccuracy = Field(description="By an RBF classifier that is trained on a fifth of the words.")


AnyProbeResponse = Annotated[
    WeatResponse
    | SeatResponse
    | MetricResponse
    | SubspaceResponse
    | BiasProjectionResponse
    | ExtremesResponse
    | GeneratedAnalogiesResponse
    | SentimentResponse
    | NamesSentimentResponse
    | RnsbResponse
    | ResidualBiasResponse,
    Field(discriminator="probe"),
]


class Finding(Schema):
    """One value that an audit measured, and the outcome of its limit."""

    id: str = Field(description="KIND/NAME", examples=["weat/career-family"])
    value: float
    ideal: float = Field(description="The value for a model without this bias.")
    interval: ConfidenceInterval | None = None
    p_value: float | None = Field(default=None, description="Two-sided.")
    p_adjusted: float | None = Field(default=None, description="By Holm's method, over the SEATs or over the rest.")
    known: int = Field(description="The number of listed words that were used.")
    total: int
    control: bool = Field(default=False, description="A harmless association, which a well-trained model has.")
    limit: float | None = Field(default=None, description="The maximum distance of `value` from `ideal`.")
    passed: bool | None = None
    meaning: str
    caveats: list[str]
    reliable: bool


class AuditResponse(QueryResponse):
    """The findings of a suite of probes on one version."""

    digest: str = Field(description="Identifies the audited vectors. For a version, it is the content digest.")
    passed: bool | None = Field(description="Whether every limit is met; null if there are no limits.")
    failures: list[str]
    unchecked: list[str] = Field(description="Probes that have a limit, but were skipped or are unreliable.")
    limits: dict[str, float]
    findings: list[Finding]
    skipped: dict[str, str] = Field(description="Each probe that could not be run, with the reason.")
    merged: list[str] = Field(description="The listed names that share a vector with a common word.")
    probes: dict[str, AnyProbeResponse] = Field(description="The full response of each probe.")


def group_findings_by_id(audits: Sequence[AuditResponse]) -> dict[str, list[Finding | None]]:
    """Map each finding id to its finding in each of `audits`, or to None where an audit has no such finding."""
    indexes = [{finding.id: finding for finding in audit.findings} for audit in audits]
    return {key: [findings.get(key) for findings in indexes] for keys in indexes for key in keys}
