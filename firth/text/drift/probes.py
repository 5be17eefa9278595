"""Detects changes in the Unicode tables and ICU, by storing sample inputs with their expected outputs."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Literal

import orjson
from pydantic import TypeAdapter, ValidationError

from firth.errors import UnsupportedVersionError
from firth.text.drift.errors import create_drift_error
from firth.text.sentence_splitter import insert_sentence_breaks
from firth.text.tokenizer import Tokenizer, has_unspaced_script
from firth_store.draft import Draft
from firth_store.manifest import MethodRecord
from firth_store.version import Version

ProbeKind = Literal["characters", "segmentation", "sentences"]
ProbeOutputs = dict[ProbeKind, dict[str, list[str]]]  # by kind, then by input

PROBES_FILE = "tokenizer-probes.json"
PROBE_LIBRARIES = ("regex", "python", "icu4py")
_LIBRARIES: dict[ProbeKind, tuple[str, ...]] = {
    "characters": ("regex", "python"),
    "segmentation": ("icu4py",),
    "sentences": ("icu4py",),
}
_SAMPLED_ENTRY_COUNT = 50_000  # the first non-ASCII entries
_SEGMENTED_ENTRY_COUNT, _ENTRIES_PER_PROBE = 4_000, 4
_SENTENCE_ENDINGS = (
    "Mr. Mrs. Ms. Dr. Prof. St. Jr. Inc. Ltd. Co. No. U.S. U.K. Ph.D. etc. e.g. i.e. vs. p.m. ... ! ? … 。 ।"
)


def write_probes(draft: Draft, words: Sequence[bytes], tokenizer: Tokenizer, method: MethodRecord | None) -> bool:
    """Record how the installed libraries treat the vocabulary's scripts. Return False if it depends on none."""
    inputs: dict[ProbeKind, list[str]] = {}
    if tokenizer.name == "words":
        non_ascii = islice((word for word in words if not word.isascii()), _SAMPLED_ENTRY_COUNT)
        entries = [word.decode(errors="replace") for word in non_ascii]
        characters = sorted(set("".join(entries)))
        inputs["characters"] = [
            character for character in characters if not character.isascii() and not has_unspaced_script(character)
        ]
        unspaced = list(islice(filter(has_unspaced_script, entries), _SEGMENTED_ENTRY_COUNT))
        starts = range(0, len(unspaced), _ENTRIES_PER_PROBE)
        inputs["segmentation"] = ["".join(unspaced[start : start + _ENTRIES_PER_PROBE]) for start in starts]
    if method and method.settings.get("contexts") == "sentence":
        inputs["sentences"] = _SENTENCE_ENDINGS.split()
    splitter = _remove_reductions(tokenizer)
    outputs = {
        kind: {text: _run_probe(kind, text, splitter) for text in texts} for kind, texts in inputs.items() if texts
    }
    if outputs:
        (draft.directory / PROBES_FILE).write_bytes(orjson.dumps(outputs))
    return bool(outputs)


def load_probes(version: Version, tokenizer: Tokenizer) -> "TokenizerProbes | None":
    """Return the version's probes, or None if it stores none."""
    return TokenizerProbes(version, tokenizer) if PROBES_FILE in version.manifest.files else None


class TokenizerProbes:
    """A version's probes. Each kind runs when a text first depends on it. Only affected texts are rejected."""

    def __init__(self, version: Version, tokenizer: Tokenizer) -> None:
        self._version, self._tokenizer = version, _remove_reductions(tokenizer)
        method = version.manifest.content.method
        self.splits_sentences = bool(method and method.settings.get("contexts") == "sentence")
        self._changed_patterns: dict[ProbeKind, re.Pattern[str] | None] = {}

    def check_text(self, text: str) -> None:
        """Raise UnsupportedVersionError if `text` contains a string that the installed libraries split differently."""
        if self.splits_sentences:
            self._check_kind("sentences", text)
        if not text.isascii():
            self._check_kind("characters", text)
            if has_unspaced_script(text):
                self._check_kind("segmentation", text)

    def check_all(self) -> None:
        """Raise UnsupportedVersionError if the output of any probe has changed."""
        for kind in _LIBRARIES:
            if changed := list(self._find_changed_strings(kind)):
                raise self._create_error(kind, changed[0], "Texts that contain such a string are rejected")

    def _check_kind(self, kind: ProbeKind, text: str) -> None:
        if kind not in self._changed_patterns:
            pattern = "|".join(map(re.escape, self._find_changed_strings(kind)))
            self._changed_patterns[kind] = re.compile(pattern, re.IGNORECASE) if pattern else None
        if (changed := self._changed_patterns[kind]) and (match := changed.search(text)):
            raise self._create_error(kind, match[0], "So this text's tokens cannot be determined")

    def _find_changed_strings(self, kind: ProbeKind) -> Iterator[str]:
        try:
            outputs = TypeAdapter(ProbeOutputs).validate_json(self._version.load_file(PROBES_FILE).tobytes())
        except ValidationError as error:
            raise self._version.make_damaged_error(f"{PROBES_FILE} is not a table of probes") from error
        for text, expected in outputs.get(kind, {}).items():
            if (actual := _run_probe(kind, text, self._tokenizer)) != expected:
                changed_words = sorted(word for word in {*actual} ^ {*expected} if len(word) > 1)
                yield from changed_words if kind == "segmentation" and changed_words else [text]

    def _create_error(self, kind: ProbeKind, text: str, consequence: str) -> UnsupportedVersionError:
        component = "Unicode tables split" if kind == "characters" else "ICU segmenter splits"
        problem = f"the installed {component} {text!r} differently. {consequence}"
        return create_drift_error(self._version, problem, _LIBRARIES[kind])


def _run_probe(kind: ProbeKind, text: str, tokenizer: Tokenizer) -> list[str]:
    if kind == "sentences":
        return insert_sentence_breaks(f"We met {text} Then {text} then left").split("\n")
    return tokenizer.tokenize(f"a{text}a" if kind == "characters" else text)


def _remove_reductions(tokenizer: Tokenizer) -> Tokenizer:
    return tokenizer.attach_hook(None).model_copy(update={"stem": None, "lemmatise": None, "stop_words": ()})
