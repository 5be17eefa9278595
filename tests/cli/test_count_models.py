"""Training and querying `counts`, `ppmi` and `ppmi-svd` versions."""

import json
from collections import Counter

import numpy as np
import pytest

import firth
from tests.support.helpers import assert_rejected, compute_topic_purity, parse_json_output


@pytest.fixture
def train_on_lines(run_cli, tmp_path):
    """Return a function that runs `firth train`, and returns the model or else the failed command's result."""

    def run_training(lines, algo, *options, name="corpus.txt"):
        (tmp_path / name).write_text("\n".join(lines))
        result = run_cli("train", tmp_path / name, "--name", "m", "--algo", algo, "--min-count", 1, *options)
        return firth.open("m") if result.exit_code == 0 else result

    return run_training


def get_cells(model):
    return {
        (word, column.context): column.value
        for word in model.words
        for column in model.columns(word, limit=999).results
    }


def test_counts_match_worked_example(train_on_lines):
    lines = ["I enjoy flying .", "I like NLP .", "I like deep learning ."]
    model = train_on_lines(lines, "counts", "--window", 1, "--tokenizer", "whitespace")
    single_pairs = "I-enjoy like-deep like-NLP enjoy-flying deep-learning learning-. NLP-. flying-."
    upper_triangle = {("I", "like"): 2} | {tuple(pair.split("-")): 1 for pair in single_pairs.split()}
    assert get_cells(model) == upper_triangle | {(b, a): count for (a, b), count in upper_triangle.items()}
    assert [column.context for column in model.columns().results] == model.words


def test_ppmi_matches_worked_example(train_on_lines):
    contexts = ["rating", "story", "data", "cast", "result"]
    counts = {"movie": [2, 4, 0, 1, 0], "show": [6, 3, 0, 2, 1], "nlp": [0, 1, 3, 0, 4], "ai": [1, 0, 5, 0, 2]}
    expected = {
        "movie": [0.15, 1.32, 0, 0.74, 0],
        "show": [0.96, 0.13, 0, 0.96, 0],
        "nlp": [0, 0, 0.71, 0, 1.32],
        "ai": [0, 0, 1.45, 0, 0.32],
    }
    records = [
        json.dumps({"id": context, "text": "".join(f"{word} " * row[column] for word, row in counts.items())})
        for column, context in enumerate(contexts)
    ]
    model = train_on_lines(records, "ppmi", "--context", "document", "--context-smoothing", 1, name="corpus.jsonl")
    assert [column.context for column in model.columns().results] == contexts
    for word, row in expected.items():
        assert model.vector(word).vector == pytest.approx(row, abs=0.005)
    assert [column.context for column in model.explain("movie", "show").results] == ["cast", "story", "rating"]


@pytest.mark.parametrize(
    ("weights", "weights_by_distance"),
    [("flat", [1, 1, 1]), ("linear", [1, 2 / 3, 1 / 3]), ("harmonic", [1, 1 / 2, 1 / 3])],
)
def test_window_counts_match_nltk(train_on_lines, weights, weights_by_distance):
    from nltk.util import skipgrams

    generator = np.random.default_rng(0)
    lines = [[f"w{number}" for number in generator.zipf(1.5, generator.integers(1, 12)) % 30] for _ in range(80)]
    expected = Counter()
    for line in lines:
        for (position, word), (other_position, other) in skipgrams(list(enumerate(line)), 2, 2):
            expected[word, other] += weights_by_distance[other_position - position - 1]
            expected[other, word] += weights_by_distance[other_position - position - 1]
    model = train_on_lines(map(" ".join, lines), "counts", "--window", 3, "--window-weights", weights)
    assert get_cells(model) == pytest.approx(dict(expected))


def test_sentence_contexts_match_scikit_learn(train_on_lines):
    from sklearn.feature_extraction.text import CountVectorizer

    sentences = ["The cat saw the dog.", "The dog ran.", "No cat ran, no."]
    model = train_on_lines([" ".join(sentences[:2]), sentences[2]], "counts", "--context", "sentence", "--excerpt", 99)
    expected = CountVectorizer(vocabulary=model.words).transform(sentences).T.toarray()
    assert [model.vector(word).vector for word in model.words] == expected.tolist()
    columns = model.columns().results
    assert [column.context for column in columns] == ["1:1", "1:2", "2:1"]
    assert [column.excerpt for column in columns] == sentences


def test_ppmi_svd_matches_svd_of_ppmi(train_on_lines, topic_corpus):
    lines, options = topic_corpus.read_text().splitlines(), ("--window", 5, "--window-weights", "flat")
    left, values, _ = np.linalg.svd(train_on_lines(lines, "ppmi", *options).embeddings.vectors[:])
    model = train_on_lines(lines, "ppmi-svd", *options, "--dim", 10, "--singular-power", 0.25)
    assert np.abs(model.vectors) == pytest.approx(np.abs(left[:, :10]) * values[:10] ** 0.25, abs=1e-3)
    assert compute_topic_purity(model) > 0.95


def test_word_outside_kept_dimensions_has_zero_vector(train_on_lines):
    model = train_on_lines(["a b c"] * 3 + ["lone"], "ppmi-svd")
    assert model.dim == 3
    with pytest.raises(firth.InputError, match="all zeros"):
        model.neighbours("lone")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        (("counts", "--shift", 5), "--algo ppmi or ppmi-svd"),
        (("ppmi", "--dim", 5), "--dim does not apply"),
        (("ppmi", "--context", "line", "--window", 5), "--window does not apply"),
        (("ppmi", "--context", "line", "--contexts", "document"), "Remove --contexts"),
        (("ppmi", "--context", "line", "--sample", 0.1), "needs --context window"),
        (("ppmi", "--excerpt", 5), "needs --context sentence, line or document"),
        (("sgns", "--context", "sentence"), "use --contexts"),
        (("lsa", "--context", "sentence"), "use --contexts"),
        (("doc2vec", "--window", 5), "needs --mode dm or --train-words"),
        (("ngram", "--window", 5), "use --order"),
        (("ppmi-svd", "--shift", 1000), "Lower --shift"),
    ],
)
def test_inapplicable_options_are_rejected(train_on_lines, store, options, phrase):
    assert_rejected(train_on_lines(["a b c", "b c d"], *options), store, phrase)


def test_explain_and_columns_commands_print_contexts(train_on_lines, run_cli):
    train_on_lines(["the cat sat", "the dog sat", "a dog ran"], "counts", "--window", 1)
    assert parse_json_output(run_cli("explain", "m", "Cat", "dog", "--json"))["total"] == 2
    assert "cosine 0.7071, from 2 shared contexts" in run_cli("explain", "m", "cat", "dog").stdout
    assert run_cli("explain", "m", "cat", "a").stdout == "cosine 0.0000, from 0 shared contexts\n"
    assert sorted(run_cli("columns", "m", "cat").stdout.splitlines()) == ["1  sat", "1  the"]
    assert "--offset 2 for more" in run_cli("columns", "m", "--limit", 2).stderr


def test_contexts_flag_is_not_confused_with_context(run_cli, tmp_path):
    (tmp_path / "a.txt").write_text("a b c\nb c d\n")
    command = "train", tmp_path / "a.txt", "--name", "m", "--algo", "counts", "--min-count", 1
    assert "use --context document" in run_cli(*command, "--contexts", "document").stderr
    assert "--context" not in run_cli(*command, "--context", "document").stderr
