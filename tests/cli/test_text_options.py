"""Text options apply equally to training and queries, whether they come from flags, a config file or a manifest."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from gensim.models.fasttext import load_facebook_vectors

import firth
from firth_app.cli.main import main
from tests.support.helpers import assert_rejected, make_topic_text, parse_json_output

FAST_OPTIONS = ["--dim", 8, "--epochs", 2, "--threads", 1]


@pytest.fixture
def phrase_corpus(tmp_path):
    generator = np.random.default_rng(0)
    pieces = ["New York", "ice cream", "Los Angeles Times", "mice", "running", "Straße", "café", "ﬁsh", "the", "The"]
    pieces += [f"filler{number}" for number in range(40)]
    path = tmp_path / "phrases.txt"
    path.write_text("".join(" ".join(generator.choice(pieces, 12)) + "\n" for _ in range(400)), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("options", "query_word", "entry", "absent"),
    [
        ("--case keep", "York", "York", "york"),
        ("--case fold", "STRAẞE", "strasse", "straße"),
        ("--tokenizer whitespace --case lower", "YORK", "york", "York"),
        ("--normalise nfkc", "Ｆish", "fish", "ﬁsh"),
        ("--strip-accents", "Café", "cafe", "café"),
        ("--stem en", "Runs", "run", "running"),
        ("--lemmatise en", "mice", "mouse", "mice"),
        ("--stop-words en", "York", "york", "the"),
        ("--phrases", "New York", "new_york", "york"),
        ("--phrases", "ice-cream", "ice_cream", "cream"),
        ("--phrases --phrase-passes 2 --stem en", "Los Angeles Times", "los_angel_time", "los_angel"),
    ],
)
def test_queries_apply_training_text_options(run_cli, phrase_corpus, options, query_word, entry, absent):
    assert run_cli("train", phrase_corpus, "--name", "m", *FAST_OPTIONS, *options.split()).exit_code == 0
    model = firth.open("m")
    assert absent not in model.words
    assert model.vector(query_word).vector == pytest.approx(model.vectors[model.words.index(entry)].tolist())
    assert model.text_similarity(f"{query_word} filler1", f"filler1 {entry}").score == pytest.approx(1)


def test_query_word_is_stemmed_even_if_it_equals_another_stem(run_cli, topic_corpus, tmp_path):
    topic_corpus.write_text(make_topic_text().replace("t0w0", "provisions").replace("t1w0", "provisional"))
    run_cli("train", topic_corpus, "--name", "m", "--dim", 20, "--epochs", 5, "--stem", "en", "--phrases")
    model = firth.open("m")
    for query_word, entry in {"provision": "provis", "Provisions": "provis", "provisional": "provision"}.items():
        expected = pytest.approx(model.vectors[model.words.index(entry)].tolist())
        assert model.vector(query_word).vector == expected
        assert model.text_vector(query_word, "mean").vector == expected
        assert model.vector(query_word).spellings == {query_word: entry}
    assert model.synonyms(min_score=0).synonyms["provision"][0][:2] == "t1"
    assert "(stem en)" in run_cli("export", "m", tmp_path / "m.bin").stderr
    run_cli("train", topic_corpus, "--name", "plain", "--like", "m", "--stem", "none")
    assert "provisions" in firth.open("plain").words


def test_word_lookup_does_not_drop_punctuation(run_cli, phrase_corpus):
    run_cli("train", phrase_corpus, "--name", "m", *FAST_OPTIONS, "--phrases", "--stem", "en")
    assert "mice#" not in firth.open("m")


def test_stop_words_are_recorded_and_removed_from_texts(run_cli, phrase_corpus, tmp_path):
    (tmp_path / "stop.txt").write_text("\ufeffThe, an\r\n\r\nmice\r\n", encoding="utf-8")
    options = ["--stop-words", tmp_path / "stop.txt", *FAST_OPTIONS]
    description = parse_json_output(run_cli("train", phrase_corpus, "--name", "m", *options, "--json"))
    assert description["tokenizer"]["stop_words"] == ["The", "an", "mice"]
    assert "text-options" in firth.open("m").version.manifest.content.requires
    response = firth.open("m").text_similarity("the café", "café mice")
    assert response.score == pytest.approx(1)
    assert response.unknown == []
    assert "'THE' is a stop word" in run_cli("neighbours", "m", "THE").stderr


def test_phrases_command_lists_detected_phrases(run_cli, phrase_corpus):
    phrases = parse_json_output(run_cli("phrases", phrase_corpus, "--json"))["phrases"]
    counts = {row["phrase"]: row["count"] for row in phrases}
    assert counts.keys() == {"new_york", "ice_cream", "los_angeles"}
    assert counts["ice_cream"] == phrase_corpus.read_text("utf-8").count("ice cream")
    assert "new_york" in run_cli("phrases", phrase_corpus).stdout


def test_stdin_corpus_matches_file_corpus(topic_corpus):
    lines = "".join(json.dumps({"body": line}) + "\n" for line in make_topic_text().splitlines())
    for arguments, text in (
        ([topic_corpus], None),
        (["-"], make_topic_text()),
        (["-", "--format=jsonl", "--text-field=body"], lines),
    ):
        command = ["train", *arguments, "--name", "m", *FAST_OPTIONS]
        assert CliRunner().invoke(main, list(map(str, command)), text).exit_code == 0
    assert len({firth.describe(f"m@{number}").digest for number in (1, 2, 3)}) == 1


def test_config_file_matches_flags_and_flags_take_precedence(run_cli, phrase_corpus, tmp_path):
    (tmp_path / "run.toml").write_text(
        'name = "m"\ncorpus = "phrases.txt"\nalgo = "CBOW"\ndim = 50\nmin-count = "3"\nstop_words = "en"\nmemory="2GB"'
    )
    run_cli("train", "--config", tmp_path / "run.toml", *FAST_OPTIONS)
    flags = ["--algo", "cbow", "--min-count", 3, "--stop-words", "en"]
    run_cli("train", phrase_corpus, "--name", "m", *flags, *FAST_OPTIONS)
    assert firth.describe("m@1").digest == firth.describe("m@2").digest


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ("epoch = 3", "Did you mean 'epochs'?"),
        ("vector_size = 3", "Did you mean 'dim'?"),
        ("dim = ", "not valid TOML"),
        ('dim = "wide"', "--dim is wide"),
        ("algo = [1]", "expected a string"),
        ('algo = "lda"', "--algo is lda"),
        ("stop_words = 3", "--stop-words is 3"),
    ],
)
def test_invalid_config_file_is_rejected(run_cli, phrase_corpus, store, tmp_path, content, phrase):
    (tmp_path / "run.toml").write_text(content)
    assert_rejected(run_cli("train", phrase_corpus, "--name", "m", "--config", tmp_path / "run.toml"), store, phrase)


@pytest.mark.parametrize(
    "options", ["--phrases --stop-words en --stem en", "--algo glove", "--algo fasttext --loss hs"]
)
@pytest.mark.slow
def test_version_is_reproduced_from_its_manifest(run_cli, phrase_corpus, topic_corpus, store, options):
    run_cli("train", phrase_corpus, "--name", "m", "--seed", 9, *FAST_OPTIONS, *options.split())
    run_cli("train", phrase_corpus, "--name", "again", "--like", "m")
    run_cli("train", phrase_corpus, "--name", "again", "--config", store.get_version_path("m", 1) / "manifest.json")
    assert firth.describe("m").digest == firth.describe("again@1").digest == firth.describe("again@2").digest
    changed = run_cli("train", topic_corpus, "--name", "other", "--like", "m", "--algo", "sgns", "--loss", "ns")
    assert changed.exit_code == 0, changed.output
    assert firth.describe("other").options["seed"] == 9
    assert "not the one that m@1 read" in changed.stderr


def test_like_rejects_untrained_version(run_cli, phrase_corpus, royal_model, store):
    result = run_cli("train", phrase_corpus, "--name", "m", "--like", "royal")
    assert_rejected(result, store, "not made by", names=["royal"])


def test_subword_vectors_of_unseen_words_match_gensim(run_cli, topic_corpus, tmp_path):
    run_cli("train", topic_corpus, "--name", "m", "--algo", "fasttext", "--dim", 20, "--min-n", 3, "--buckets", 5000)
    model = firth.open("m")
    response = model.neighbours("T3W77", 5)
    assert response.from_subwords == ["T3W77"]
    assert {hit.word[:2] for hit in response.results} == {"t3"}
    assert len(model.embeddings.subwords.table) < 1000

    model.export(tmp_path / "m.bin", "fasttext-bin")
    expected = load_facebook_vectors(str(tmp_path / "m.bin"))
    for word in ("t3w7", "t3w77"):
        assert model.vector(word).vector == pytest.approx(expected[word].tolist(), abs=1e-5)
    compressed = firth.open(firth.compress("m", precision="float16").model)
    assert compressed.vector("t3w77").vector == pytest.approx(model.vector("t3w77").vector, abs=1e-2)


def test_training_succeeds_when_words_are_shorter_than_min_n(run_cli, topic_corpus):
    result = run_cli("train", topic_corpus, "--name", "m", "--algo", "fasttext", "--min-n", 20, *FAST_OPTIONS)
    assert result.exit_code == 0
    with pytest.raises(firth.UnknownWordError):
        firth.open("m").vector("unseen")
