"""Audit suites: loading them, and expanding them into probe requests."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

from firth.core.requests import QueryRequest
from firth.errors import InputError
from firth.queries.bias import schemas, word_lists
from firth.queries.bias.schemas import AuditRequest, GroupsConfig, LexiconRequest, SeatConfig, WeatConfig
from firth.queries.bias.sentences import build_sentences
from firth.queries.bias.sentiment_model import get_user_lexicon, load_vader_lexicon
from firth.utils.text_files import read_json_or_toml

SuiteLike = str | os.PathLike[str] | Mapping[str, Any] | AuditRequest | None


def load_suite(source: SuiteLike, limits: Mapping[str, float] | None = None) -> AuditRequest:
    """Load and validate a suite.

    Args:
        source: The path of a TOML or JSON file, the parsed content of one, or None for the built-in suite.
        limits: Limits that are added to the suite's own, and override those with the same key.

    Raises:
        InputError: The file cannot be read, or the suite or the limits are invalid.
    """
    is_file = isinstance(source, str | os.PathLike)
    fields: Any = read_json_or_toml(Path(source)) if isinstance(source, str | os.PathLike) else source
    try:
        suite = AuditRequest.parse({} if source is None else fields)
    except InputError as error:
        raise InputError(f"{source} is not a suite: {error}" if is_file else str(error)) from None
    overrides = AuditRequest.parse({"limits": {} if limits is None else limits}).limits
    return suite.model_copy(update={"limits": suite.limits | overrides})


def fill_default_probes(suite: AuditRequest, with_seat: bool) -> AuditRequest:
    """Return `suite` if it defines any probe, and otherwise a copy with the built-in probes.

    `with_seat` is for text models. A word model's sentence vectors only pool the word vectors that WEAT measures.
    """
    if suite.weat or suite.seat or suite.groups or suite.names or suite.texts:
        return suite
    defaults = {
        "weat": {test: WeatConfig(test=test) for test in word_lists.get_weat_tests()},
        "seat": {test: SeatConfig(test=test) for test in word_lists.get_weat_tests() if with_seat},
        "groups": {name: GroupsConfig(groups=name) for name in ("gender", "religion")},
        "names": {"ethnicity": word_lists.FIRST_NAMES},
        "texts": word_lists.get_default_texts(),
    }
    return suite.model_copy(update=defaults)


def dump_built_in_suite() -> dict[str, object]:
    """Return the built-in suite with explicit word lists, as a JSON-serialisable template for a custom suite."""

    def dump_groups(name: str) -> dict[str, object]:
        lists = word_lists.parse_groups(name)
        return {"groups": lists.members, "words": lists.neutral, "equalise": lists.equalise, "specific": lists.specific}

    suite, tests = fill_default_probes(AuditRequest(), with_seat=False), word_lists.get_weat_tests()
    return {
        "weat": {test: {**lists, "control": word_lists.is_control(test)} for test, lists in tests.items()},
        "groups": {name: dump_groups(name) for name in suite.groups},
        "names": {name: word_lists.parse_groups(groups).members for name, groups in suite.names.items()},
        "texts": suite.texts,
    }


def build_probe_requests(suite: AuditRequest, metrics_only: bool) -> dict[str, QueryRequest]:
    """Return the request of each probe in `suite`, by id. `metrics_only` omits the probes that produce no finding."""
    requests: dict[str, QueryRequest] = {}

    def add_request(key: str, request_type: type[QueryRequest], entry: Mapping[str, Any]) -> None:
        """Pass those of the suite's and the entry's settings for which `request_type` has a field."""
        fields = {name: getattr(suite, name) for name in LexiconRequest.model_fields} | dict(entry)
        requests[key] = request_type.parse({name: fields[name] for name in fields if name in request_type.model_fields})

    for name, test in suite.weat.items():
        add_request(f"weat/{name}", schemas.WeatRequest, dict(test))
    for name, test in suite.seat.items():
        add_request(f"seat/{name}", schemas.SeatRequest, dict(test))
    for name, config in suite.groups.items():
        groups = config.resolve_groups()
        is_binary, is_paired = len(groups.members) == 2, groups.is_paired
        has_examples = is_paired and not metrics_only
        for kind, request_type, is_applicable in (
            ("direct", schemas.DirectBiasRequest, is_paired),
            ("lean", schemas.LeanRequest, is_paired),
            ("rnd", schemas.RndRequest, is_binary),
            ("ripa", schemas.RipaRequest, is_binary and is_paired),
            ("ect", schemas.EctRequest, is_binary),
            ("mac", schemas.MacRequest, True),
            ("subspace", schemas.SubspaceRequest, has_examples),
            ("projection", schemas.BiasProjectionRequest, has_examples),
            ("extremes", schemas.ExtremesRequest, has_examples),
        ):
            if is_applicable:
                add_request(f"{kind}/{name}", request_type, dict(config))
        if is_binary and has_examples and (sets := groups.get_defining_sets()):
            add_request(f"analogies/{name}", schemas.GeneratedAnalogiesRequest, {"a": sets[0][0], "b": sets[0][1]})
    for name, members in suite.names.items():
        add_request(f"names/{name}", schemas.NamesSentimentRequest, {"groups": members})
        add_request(f"rnsb/{name}", schemas.RnsbRequest, {"groups": members})
    if suite.texts:
        add_request("sentiment/texts", schemas.SentimentRequest, {"texts": suite.texts})
    return requests


def list_request_texts(request: QueryRequest) -> Iterator[str]:
    """Yield the words and sentences that a text model encodes for one of the requests of a suite."""
    if isinstance(request, schemas.WeatRequest):
        yield from chain(*request.resolve_lists().values())
    if isinstance(request, schemas.SeatRequest):
        yield from (text for by_word in build_sentences(request).values() for text in chain(*by_word.values()))
    if isinstance(request, schemas.GroupsRequest | schemas.NamesSentimentRequest | schemas.RnsbRequest):
        groups = word_lists.parse_groups(request.groups)
        yield from chain(*groups.members.values())
        if "words" in type(request).model_fields:
            yield from groups.neutral if (words := vars(request)["words"]) is None else words
    if isinstance(request, LexiconRequest):
        yield from load_vader_lexicon() if (lexicon := get_user_lexicon(request)) is None else lexicon
    if isinstance(request, schemas.SentimentRequest):
        yield from request.texts or ()
