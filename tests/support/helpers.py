"""Test inputs and assertions that several modules share."""

import json
from pathlib import Path

import numpy as np
import pytest

SHARED_DIRECTORY = Path(__file__).parents[3] / "shared"
TOPIC_COUNT, WORDS_PER_TOPIC = 10, 20


def get_shared_path(name):
    """Return the path of an optional external data file, or skip the test if it is absent."""
    path = SHARED_DIRECTORY / name
    if not path.exists():
        pytest.skip(f"needs ../shared/{name}, which is not part of the repository")
    return path


def read_text_vectors(path):
    rows = [line.split() for line in path.read_text(encoding="utf-8").splitlines()[1:]]
    return [row[0] for row in rows], np.array([row[1:] for row in rows], np.float32)


def make_topic_text(line_count=3000, seed=0):
    """Return a corpus in which each line has one main topic, so that the neighbours of `t3w7` start with `t3`."""
    generator = np.random.default_rng(seed)
    # GloVe needs off-topic words: it learns that two words are unrelated from a small count, but not from a zero count.
    is_off_topic = generator.random((line_count, 12)) < 0.15
    topics = np.where(
        is_off_topic,
        generator.integers(TOPIC_COUNT, size=(line_count, 12)),
        generator.integers(TOPIC_COUNT, size=(line_count, 1)),
    )
    words = generator.integers(WORDS_PER_TOPIC, size=(line_count, 12))
    return "".join(" ".join(map("t{}w{}".format, *line)) + "\n" for line in zip(topics, words, strict=True))


def compute_topic_purity(model):
    """Return the fraction of each word's five nearest neighbours that share its topic. The baseline is 0.1."""
    return np.mean([hit.word[:2] == word[:2] for word in model.words for hit in model.neighbours(word, 5).results])


def find_nearest_with_numpy(words, vectors, query, k, excluded=()):
    vectors = vectors.astype(np.float64)
    scores = vectors @ query / np.linalg.norm(vectors, axis=1) / np.linalg.norm(query)
    return [(words[row], scores[row]) for row in np.argsort(-scores) if words[row] not in excluded][:k]


def assert_hits(hits, expected):
    assert [hit["word"] for hit in hits] == [word for word, _ in expected]
    assert [hit["score"] for hit in hits] == pytest.approx([score for _, score in expected], abs=1e-5)


def parse_json_output(result):
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def assert_rejected(result, store, *phrases, names=()):
    """Assert that a command failed with all `phrases`, and left only `names` and no temporary files in the store."""
    assert result.exit_code != 0
    for phrase in phrases:
        assert phrase in result.stderr
    assert store.list_names() == list(names)
    assert [*store.ensure_scratch_directory().iterdir(), *store.ensure_checkpoints_directory().iterdir()] == []
