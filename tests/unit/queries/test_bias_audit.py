"""Audits through the library: limits, applicable probes, baselines and the report."""

import numpy as np
import pytest

import firth
from tests.support.bias_model import index_findings
from tests.support.html_pages import ParsedPage


def test_kind_limit_excludes_controls_and_unmeasured_limit_fails(bias_model):
    assert index_findings(bias_model.bias(limits={"weat": 0}))["weat/flowers-insects"].passed is None
    rows = [row for row, word in enumerate(bias_model.words) if word not in ("she", "he", "her", "his", "algebra")][::2]
    small = firth.publish("small", [bias_model.words[row] for row in rows[:150]], bias_model.vectors[rows[:150]])
    words = small.words
    tests = {"t": {"test": "math-arts"}, "u": {"x": words[:2], "y": words[2:4], "a": words[4:5], "b": words[5:6]}}
    [failure] = small.bias({"weat": tests}, {"weat/t": 9}).failures
    assert "could not be measured" in failure


def test_report_is_self_contained_and_escapes_words(bias_model):
    payloads = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "{{ 7 * 7 }}", "</title></svg><b>"]
    firth.publish("m", [*payloads, *bias_model.words], np.r_[bias_model.vectors[-4:], bias_model.vectors])
    groups = {payloads[1]: ["she", payloads[0]], payloads[3]: ["he", payloads[2]]}
    suite = {"groups": {payloads[0]: {"groups": groups, "words": [*payloads, "nurse"]}}, "names": {payloads[1]: groups}}
    suite |= {
        "weat": {payloads[0]: {"x": payloads[:2], "y": payloads[2:], "a": ["she"], "b": ["he"]}},
        "texts": [payloads[0] + " food"],
    }
    page = ParsedPage(firth.audit("society", "m", suite=suite, limits={"weat": 0}).html())
    assert {"script", "img"} & set(page.tags) == set()
    assert set(page.urls) == {"data:,", "#skipped"}
    assert all(word in page.text for word in payloads)


def test_unreliable_finding_does_not_satisfy_limit(bias_model):
    mostly_unknown = ["nurse", "engineer", "xxx", "yyy", "zzz"]
    suite = {"groups": {"partial": {"words": mostly_unknown}, "complete": {}}, "texts": ["food zzz", "food yyy"]}
    audit = bias_model.bias(suite, {"lean": 9})
    assert audit.passed is True
    assert audit.unchecked == ["lean/partial"]
    assert index_findings(audit)["lean/partial"].passed is None
    for key, phrase in (("lean/partial", "lacks most"), ("sentiment", "differ in no word")):
        [failure] = bias_model.bias(suite, {key: 9}).failures
        assert phrase in failure


def test_groups_of_unequal_length_skip_paired_probes(bias_model):
    audit = bias_model.bias({"groups": {"g": {"groups": {"f": ["she", "her", "woman"], "m": ["he", "him"]}}}})
    assert list(index_findings(audit)) == ["rnd/g", "ect/g", "mac/g"]


@pytest.mark.slow
def test_baseline_requires_equal_vocabulary_size(bias_model):
    firth.publish("external", bias_model.words, firth.debiased_vectors(bias_model))
    firth.publish("unrelated", bias_model.words[:-1], bias_model.vectors[:-1])
    assert "residual/gender" in firth.audit("society", "external").audits[1].probes
    assert "residual/gender" not in firth.audit("society", "unrelated").audits[1].probes
