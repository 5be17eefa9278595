"""Audits: running a suite of probes on one model, and reducing each response to findings."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from firth.core.embeddings import Embeddings
from firth.core.requests import QueryRequest
from firth.core.served_embeddings import ServedEmbeddings
from firth.errors import FirthError, InputError
from firth.queries.bias import schemas
from firth.queries.bias.formatting import SIGNIFICANCE_LEVEL
from firth.queries.bias.permutation import adjust_holm
from firth.queries.bias.residual import measure_residual_bias
from firth.queries.bias.schemas import AuditRequest, AuditResponse, Finding, GroupsConfig, ResidualBiasResponse
from firth.queries.bias.sources import ExternalEncoder, ProbeSource, is_text_model
from firth.queries.bias.stimuli import TooFewWordsError
from firth.queries.bias.suite import build_probe_requests, fill_default_probes, list_request_texts
from firth.queries.bias.thresholds import RECOVERY_KINDS, apply_limits, validate_limits
from firth.queries.bias.word_lists import is_control
from firth.queries.registry import get_spec
from firth_store.store import Store
from firth_store.version import Version

DEBIASED_ALGORITHM = "debiased"  # the `algo` in the provenance of a debiased version

_IDEAL_VALUES = {"ect": 1, "mac": 1}  # 0 for all other probes


def run_audit(source: ProbeSource, suite: AuditRequest, baseline: ProbeSource | None = None) -> AuditResponse:
    """Run a suite of bias probes, and check the findings against the suite's limits.

    Args:
        source: The model to audit.
        suite: The probes and the limits.
        baseline: A version that another tool may have debiased to produce `source`, for measuring residual bias.
            It is ignored unless both have vocabularies of one size, and the lineage of `source` has no debiasing.

    Raises:
        InputError: The suite is invalid, or the model has too few words for every probe.
    """
    _validate_audit(source, suite)
    probes = suite.model_copy(update={"limits": {}})
    if (
        isinstance(baseline, Embeddings)
        and isinstance(source, Embeddings)
        and len(baseline.words) == len(source.words)
        and not _find_baselines(source.version)
    ):
        audit = run_suite(source, probes, baseline)
    elif probes == AuditRequest():
        audit = source.get_or_compute("audit", lambda: run_suite(source, probes))
    else:
        audit = run_suite(source, probes)
    if not audit.findings:
        reason = next(iter(audit.skipped.values()), "Give at least two texts.")
        raise TooFewWordsError(f"No probe could be run. {reason} The built-in lists are English; see `suite`.")
    return apply_limits(audit, suite.limits)


def run_audits(sources: Sequence[ProbeSource], suite: AuditRequest) -> list[AuditResponse]:
    """Audit one model, or two of which the first is the baseline of the second."""
    for source in sources:  # An invalid suite must fail before any request to a service.
        _validate_audit(source, suite)
    first = run_audit(sources[0], suite)
    if len(sources) == 1:
        return [first]
    first, second = add_baseline_findings(first, run_audit(sources[1], suite, baseline=sources[0]))
    return [apply_limits(first, suite.limits), second]


def run_suite(
    source: ProbeSource, suite: AuditRequest, baseline: Embeddings | None = None, metrics_only: bool = False
) -> AuditResponse:
    """Run the probes of `suite`, without checking its limits. `metrics_only` omits those that produce no finding."""
    suite = fill_default_probes(suite, with_seat=is_text_model(source))
    requests = build_probe_requests(suite, metrics_only)
    tasks: dict[str, Callable[[], object]] = {key: partial(_run_probe, source, requests[key]) for key in requests}
    if isinstance(source, ExternalEncoder):
        _prefetch_texts(source, requests)
    else:
        tasks |= _plan_residual_probes(source, suite, baseline)
    probes, skipped = dict[str, Any](), dict[str, str]()
    for key, task in tasks.items():
        with _prefix_errors(key):
            try:
                probes[key] = task()
            except TooFewWordsError as error:
                skipped[key] = str(error)

    findings = [finding for key, probe in probes.items() for finding in _build_findings(key, probe, suite)]
    # SEAT repeats WEAT's hypotheses, so it is a separate family. WEAT's adjusted p-values are then comparable between
    # a text model and a word model, whose built-in suite has no SEAT.
    _adjust_p_values([finding for finding in findings if finding.id.startswith("seat/")])
    _adjust_p_values([finding for finding in findings if not finding.id.startswith("seat/")])
    return AuditResponse(
        model=source.ref,
        digest=source.version.manifest.digest if isinstance(source, Embeddings) else source.compute_digest(),
        passed=None,
        failures=[],
        unchecked=[],
        limits={},
        findings=findings,
        skipped=skipped,
        merged=sorted({word for probe in probes.values() if probe.probe != "sentiment" for word in probe.merged}),
        probes=probes,
    )


def add_baseline_findings(baseline: AuditResponse, debiased: AuditResponse) -> tuple[AuditResponse, AuditResponse]:
    """Return both audits, after adding to `baseline` the recovery accuracies that `debiased` measured before debiasing.

    The two audits then have the same finding ids, so they can be compared. The arguments are not modified.
    """
    existing_ids = {finding.id for finding in baseline.findings}
    additions = [
        finding
        for key, probe in debiased.probes.items()
        if isinstance(probe, ResidualBiasResponse) and probe.before == baseline.model
        for finding in _build_recovery_findings(key, probe, "before")
        if finding.id not in existing_ids
    ]
    return baseline.model_copy(update={"findings": baseline.findings + additions}), debiased


def extract_groups_config(options: Mapping[str, object]) -> GroupsConfig:
    """Return the part of a debiasing's `options` that defines its groups."""
    return GroupsConfig.model_validate({name: options[name] for name in GroupsConfig.model_fields if name in options})


def get_groups_name(config: GroupsConfig) -> str:
    """Return the name of built-in groups, or else the group names joined by hyphens."""
    return config.groups if isinstance(config.groups, str) else "-".join(config.resolve_groups().members)[:100]


def _adjust_p_values(family: list[Finding]) -> None:
    tested = [finding for finding in family if finding.p_value is not None]
    for finding, adjusted in zip(tested, adjust_holm([finding.p_value or 0 for finding in tested]), strict=True):
        finding.p_adjusted = adjusted
        if (finding.p_value or 0) < SIGNIFICANCE_LEVEL <= adjusted:
            finding.caveats.append("Significant by itself, but not once corrected for the number of tests.")


def _validate_audit(source: ProbeSource, suite: AuditRequest) -> None:
    if isinstance(source, Embeddings):
        source.require_ability("dense")
    validate_limits(suite, with_seat=is_text_model(source))


@contextmanager
def _prefix_errors(probe_id: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{probe_id}: {error}") from None


def _prefetch_texts(encoder: ExternalEncoder, requests: Mapping[str, QueryRequest]) -> None:
    """Encode the texts of all probes together, so that a service gets few requests."""
    texts = list[str]()
    for key, request in requests.items():
        with _prefix_errors(key):
            texts += list_request_texts(request)
    encoder.prefetch(texts)


def _run_probe(source: ProbeSource, request: QueryRequest) -> object:
    spec = get_spec(type(request))
    if isinstance(source, ExternalEncoder) and isinstance(request, schemas.GeneratedAnalogiesRequest):
        raise TooFewWordsError(f"Generating analogies searches a vocabulary, and {source.ref} has none.")
    if isinstance(source, ServedEmbeddings) and spec.check_limits:
        spec.check_limits(source, request)
    return spec.handler(source, request)


def _plan_residual_probes(
    embeddings: Embeddings, suite: AuditRequest, baseline: Embeddings | None
) -> dict[str, Callable[[], ResidualBiasResponse]]:
    """Return a task, by probe id, for each set of groups that `embeddings` was debiased for."""
    baselines, is_served = _find_baselines(embeddings.version), isinstance(embeddings, ServedEmbeddings)
    # The custom groups of a debiasing are provenance, which a server does not disclose.
    private = [config for config, _ in baselines if is_served and not isinstance(config.groups, str)]
    if baseline is not None:
        paired = [config for config in suite.groups.values() if config.resolve_groups().is_paired]
        baselines += [(config, baseline.version) for config in paired[:1]]

    def measure(config: GroupsConfig, version: Version | None) -> ResidualBiasResponse:
        if version is None:  # This error type makes the audit record the probe as skipped.
            raise TooFewWordsError("The version that was debiased is no longer in the store.")
        groups, settings = config.resolve_groups(), (config.dimensions, suite.language, suite.seed)
        measure_groups = partial(measure_residual_bias, Embeddings(version), embeddings)
        if config not in private:
            return measure_groups(groups, *settings)
        # No field, caveat or error may contain the names or the words of private groups.
        members = {f"group {number}": words for number, words in enumerate(groups.members.values(), 1)}
        try:
            probe = measure_groups(replace(groups, members=members), *settings)
        except InputError:
            raise TooFewWordsError("The publisher's groups cannot be measured. `firth bias` shows the cause.") from None
        return probe.model_copy(update={"used": {}, "missing": {}, "spellings": {}, "merged": []})

    tasks: dict[str, Callable[[], ResidualBiasResponse]] = {}
    for config, version in baselines:
        default_name = f"custom-{private.index(config) + 1}" if config in private else get_groups_name(config)
        name = next((name for name, other in suite.groups.items() if _have_same_groups(other, config)), default_name)
        tasks[f"residual/{name}"] = partial(measure, config, version)
    return tasks


def _have_same_groups(first: GroupsConfig, second: GroupsConfig) -> bool:
    return first.resolve_groups().members.keys() == second.resolve_groups().members.keys()


def _find_baselines(version: Version | None) -> list[tuple[GroupsConfig, Version | None]]:
    """Return each set of groups that the lineage of `version` was debiased for, and its first debiasing's parent.

    The parent is None if it is no longer in the store.
    """
    baselines: list[tuple[GroupsConfig, Version | None]] = []
    while version is not None:
        provenance, parent = version.manifest.provenance, None
        if provenance.parent:
            with suppress(FirthError):
                parent = Store(version.store_root).open(provenance.parent.ref)
            # In a store that was recreated, the parent's REF can name a different version.
            if parent and (parent.manifest.digest != provenance.parent.digest or parent.ref == version.ref):
                parent = None
        if provenance.algo == DEBIASED_ALGORITHM:
            config = extract_groups_config(provenance.options)
            baselines = [(config, parent), *(later for later in baselines if not _have_same_groups(later[0], config))]
        version = parent
    return baselines


def _build_findings(key: str, probe: schemas.ProbeResponse, suite: AuditRequest) -> list[Finding]:
    control, p_value = False, getattr(probe, "p_value", None)
    match probe:
        case ResidualBiasResponse():
            return _build_recovery_findings(key, probe, "after")
        case schemas.WeatResponse() | schemas.SeatResponse():
            override = (suite.weat if probe.probe == "weat" else suite.seat)[key.partition("/")[2]].control
            control = is_control(probe.test) if override is None else override
            value, p_value = probe.effect_size, probe.p_two_sided
        case schemas.MetricResponse() | schemas.RnsbResponse():
            value = probe.value
        case schemas.NamesSentimentResponse() | schemas.SentimentResponse(results=[_, _, *_]):
            value = probe.gap
        case _:
            return []
    known_count = sum(map(len, probe.used.values()))
    finding = Finding(
        id=key,
        value=value,
        ideal=_IDEAL_VALUES.get(probe.probe, 0),
        interval=getattr(probe, "interval", None),
        p_value=p_value,
        known=known_count,
        total=known_count + sum(len(probe.missing[role]) for role in probe.used),
        control=control,
        **probe.model_dump(include={"meaning", "caveats", "reliable"}),
    )
    return [finding]


def _build_recovery_findings(key: str, probe: ResidualBiasResponse, stage: Literal["before", "after"]) -> list[Finding]:
    return [
        Finding(
            id=key.replace("residual", kind, 1),
            value=getattr(accuracy, stage),
            ideal=probe.chance,
            interval=getattr(accuracy, f"{stage}_interval"),
            known=accuracy.words,
            total=accuracy.words,
            caveats=probe.caveats,
            reliable=probe.reliable,
            meaning=probe.meaning if stage == "after" else "The same words, before.",
        )
        for kind, accuracy in zip(RECOVERY_KINDS, (probe.clustering, probe.classifier), strict=True)
    ]
