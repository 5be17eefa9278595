"""Training sense2vec, and looking up senses."""

import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from fastapi.testclient import TestClient

import firth
from firth_app.api.main import create_app
from tests.support.helpers import assert_rejected, get_shared_path, parse_json_output
from tests.support.text_models import CONLLU_SAMPLE

BIRDS = ["goose|NOUN", "swan|NOUN", "pond|NOUN", "duck|NOUN", "New York|GPE"]
MOVES = ["dodge|VERB", "crouch|VERB", "swerve|VERB", "duck|VERB", "punch|NOUN"]


def format_conllu(sentences):
    def generate_rows(sentence):
        for entry in sentence:
            words, tag = entry.split("|")
            for index, word in enumerate(words.split()):
                yield (word, "PROPN", f"NER={'BI'[index]}-{tag}") if tag == "GPE" else (word, tag, "_")

    lines = []
    for sentence in sentences:
        for number, (word, tag, misc) in enumerate(generate_rows(sentence), 1):
            lines.append(f"{number}\t{word}\t_\t{tag}\t_\t_\t0\tdep\t_\t{misc}\n")
        lines.append("\n")
    return "".join(lines[:-1])


@pytest.fixture
def sense_model(run_cli, tmp_path):
    generator = np.random.default_rng(0)
    sentences = (generator.choice(BIRDS if index % 3 else MOVES, 8) for index in range(900))
    (path := tmp_path / "ducks.conllu").write_text(format_conllu(sentences))
    options = ("--dim", 16, "--sample", 0, "--threads", 1)
    assert run_cli("train", path, "--algo", "sense2vec", "--name", "ducks", *options).exit_code == 0
    return firth.open("ducks")


def test_senses_have_own_neighbours_and_untagged_word_means_most_frequent(sense_model):
    assert {hit.word for hit in sense_model.neighbours("duck|VERB", 4).results} == set(MOVES) - {"duck|VERB"}
    untagged = sense_model.neighbours("Duck", 4)
    assert {hit.word for hit in untagged.results} == {"goose|NOUN", "swan|NOUN", "pond|NOUN", "new_york|GPE"}
    assert untagged.spellings == {"Duck": "duck|NOUN"}
    entries = [sense_model.vector(word).word for word in ("DUCK|verb", "New York", "New York|GPE")]
    assert entries == ["duck|VERB", "new_york|GPE", "new_york|GPE"]
    assert sense_model.text_similarity("duck|VERB", "dodge").score > 0.5
    assert sense_model.text_similarity("duck", "dodge").score < 0.5


def test_senses_lists_every_tag_through_each_interface(sense_model, run_cli, store):
    senses = sense_model.senses("duck|adj")
    counts = {entry.word: entry.count for entry in sense_model.vocabulary("duck").results}
    expected = [("NOUN", counts["duck|NOUN"]), ("VERB", counts["duck|VERB"])]
    assert [(sense.sense, sense.count) for sense in senses.results] == expected
    assert senses.results[0].share == pytest.approx(2 / 3, abs=0.05)
    served = TestClient(create_app(store)).get("/v1/models/ducks/senses?word=duck").json()
    assert served == senses.model_dump() == parse_json_output(run_cli("senses", "ducks", "duck", "--json"))

    with pytest.raises(firth.UnknownWordError) as error:
        sense_model.vector("duck|adj")
    assert error.value.suggestions == ["duck|NOUN", "duck|VERB"]
    assert firth.open(firth.compress("ducks").model).senses("duck").results == senses.results


def test_senses_query_on_other_model_lists_supported_queries(royal_model):
    with pytest.raises(
        firth.UnsupportedQueryError, match=r"royal@1 \(external\) has no senses. It supports: neighbours"
    ):
        royal_model.senses("king")


def test_conllu_without_tags_is_rejected(run_cli, store, tmp_path):
    (path := tmp_path / "a.conllu").write_text(CONLLU_SAMPLE.replace("AUX", "_"))
    assert_rejected(run_cli("train", path, "--algo", "sense2vec", "--name", "m"), store, "line 6", "part of speech")


def test_sense_counts_match_real_treebank(run_cli):
    path = get_shared_path("data/eval/ud/en_ewt-ud-dev.conllu")
    assert run_cli("train", path, "--algo", "sense2vec", "--name", "m", "--min-count", 1, "--epochs", 1).exit_code == 0
    rows = [line.split("\t") for line in path.read_text(encoding="utf-8").splitlines() if "\t" in line]
    tags = [row[3] for row in rows if row[1].lower() == "like" and row[0].isdecimal()]
    actual = {sense.sense: sense.count for sense in firth.open("m").senses("like").results}
    assert actual == {tag: tags.count(tag) for tag in tags}


@pytest.mark.slow
def test_spacy_tags_raw_text(run_cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(sys.prefix, "pipelines"))  # where `make test` installs the spaCy pipeline
    if not find_spec("en_core_web_sm"):
        pytest.skip("needs spaCy's en_core_web_sm")
    (path := tmp_path / "raw.txt").write_text("They book a flight to the United States.\n\nShe read the book.\n" * 3)
    options = ("--min-count", 1, "--threads", 1, "--sample", 0)
    assert run_cli("train", path, "--algo", "sense2vec", "--name", "m", *options).exit_code == 0
    model = firth.open("m")
    assert {sense.word: sense.count for sense in model.senses("book").results} == {"book|NOUN": 3, "book|VERB": 3}
    assert model.vector("United States").word == "united_states|GPE"
