"""A released store of collections gives the same results, and can be updated. Never regenerate it."""

import shutil

import pytest

import firth
from tests.support.paths import FIXTURE_STORES

ROOT = FIXTURE_STORES / "format-1-collection"
FIELDS = {"text": "The doctors XJ-900", "year": 2001.5, "tags": ["b"], "added": "2021-02-01", "active": False}


def find_ids(model, *arguments, **options):
    return [hit.id for hit in model.search(*arguments, **options).results]


def test_results_are_unchanged():
    shop = firth.open("shop", ROOT)
    shop.version.verify()
    first, second = shop.search("doctor", mode="dense", filter={"tags": "b"}).results
    assert (first.id, first.fields, second.id) == ("007", FIELDS, "long")
    assert first.score == pytest.approx(0.834283, abs=1e-6)  # from model2vec
    assert second.passage == " ".join(["The house."] * 167)  # half of its 1,000 tokens
    assert find_ids(shop, "a cat", mode="dense", k=2) == ["100", "1000"]  # Record 0 is deleted.
    assert find_ids(shop, "xj900", mode="lexical") == find_ids(shop, "doctor", mode="lexical") == ["007"]
    assert find_ids(shop, "queen", mode="lexical") == []  # the replaced text of 007
    assert find_ids(shop, "cat", filter={"added": {"$lt": "2021-01-01"}, "year": 1990, "active": True}) == ["long"]
    assert firth.open("own", ROOT).search(id="a").results[0].score == pytest.approx(0.8)


def test_can_be_updated_and_merged(store):
    shutil.copytree(ROOT, store.root)
    report = firth.index([{"id": "007", **FIELDS}, {"id": "new", "text": "mat"}], parent="shop", compact=True).report
    assert (report.records, report.added, report.unchanged, report.segments) == (1_012, 1, 1, 1)
