"""The compressed lemma dictionaries, compared with simplemma's own."""

import tracemalloc

import numpy as np
import simplemma
from simplemma.strategies.dictionaries import DEFAULT_DICTIONARY_FACTORY, DefaultDictionaryFactory

import firth
from firth.queries.registry import get_spec
from firth.queries.vectors.schemas import WordNeighboursRequest
from firth.text.lemma_dictionaries import lemmatise_word, load_dictionary
from firth.text.morphology import LOADED_DICTIONARIES
from firth.text.tokenizer import Tokenizer
from firth_app.api.model_loader import load_model


def test_compressed_dictionary_matches_simplemma():
    expected, actual = DefaultDictionaryFactory().get_dictionary("ms"), load_dictionary("ms")
    assert list(actual) == list(expected)
    assert len(actual) == len(expected)
    keys = list(expected)
    for key in ["", "\U0010ffff", keys[-1], *keys[:1100], *keys[::37]]:
        assert actual.get(key) == expected.get(key)
        assert actual.get(f"{key}q") == expected.get(f"{key}q")


def test_lemmas_match_simplemma():
    for word in ("mice", "Mice", "running", "re-opened", "xqzed", "a" * 200):
        assert lemmatise_word(word, "en") == simplemma.lemmatize(word, "en")


def test_query_loads_its_language_once_in_little_memory(royal_model, monkeypatch):
    monkeypatch.setattr(DEFAULT_DICTIONARY_FACTORY, "_get_dictionary", None)
    LOADED_DICTIONARIES.pop("id", None)
    request = WordNeighboursRequest(word="king", exclude_variants=True, language="id")
    estimate_cost = get_spec(WordNeighboursRequest).estimate_cost
    assert estimate_cost(royal_model.embeddings, request) > 100_000  # so that a server uses a low-priority thread
    royal_model.neighbours("king", exclude_variants=True, language="none")
    tracemalloc.start()
    royal_model.neighbours("king", exclude_variants=True, language="id")
    retained_bytes, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert retained_bytes < 20 * len(LOADED_DICTIONARIES["id"])  # A dict takes about 100 bytes an entry.
    assert estimate_cost(royal_model.embeddings, request) < 200


def test_server_lemmatises_with_the_compressed_dictionary(monkeypatch):
    monkeypatch.setattr(DEFAULT_DICTIONARY_FACTORY, "_get_dictionary", None)
    LOADED_DICTIONARIES.pop("en", None)
    model = firth.publish("m", ["louse", "ox"], np.eye(2), tokenizer=Tokenizer(lemmatise="en"))
    embeddings = load_model(model.version, is_verified=True)
    assert [embeddings.find_row("lice"), embeddings.find_row("oxen")] == [0, 1]


def test_variants_follow_turkic_casing(monkeypatch):
    model = firth.publish("m", ["ılıq", "ILIQ", "iliq"], np.eye(3) + 1)
    monkeypatch.setitem(LOADED_DICTIONARIES, "tr", {})  # The real dictionary takes a second to load.
    assert [hit.word for hit in model.neighbours("ılıq", exclude_variants=True, language="tr").results] == ["iliq"]
