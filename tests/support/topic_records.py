"""Records whose words belong to topics that their encoder, which has random vectors, does not know."""

from itertools import product

import numpy as np

from tests.support.record_collections import import_encoder

TOPIC_COUNT, TOPIC_SIZE = 10, 20
VOCABULARY = ["".join(letters) for letters in product("bdfgkl", "aeiou", "mnprstvx")]
TOPICS = [VOCABULARY[start : start + TOPIC_SIZE] for start in range(0, TOPIC_COUNT * TOPIC_SIZE, TOPIC_SIZE)]
UNUSED_WORDS = VOCABULARY[TOPIC_COUNT * TOPIC_SIZE :]


def import_topic_encoder(directory, **options):
    """Import an encoder into the store `directory / "store"`. `options` are those of `save_static_model`."""
    return import_encoder(directory / "store", directory / "model", words=VOCABULARY, **options)


def make_topic_records(count=300, topics=TOPICS):
    """Return records of 8 distinct words. The record with the id i has the topic `i % len(topics)`."""
    rng = np.random.default_rng(0)
    texts = (" ".join(rng.choice(topics[index % len(topics)], 8, replace=False)) for index in range(count))
    return [{"id": str(index), "text": text} for index, text in enumerate(texts)]


def compute_topic_precision(model):
    """Return the fraction of each word's 5 nearest other words that have its topic. Chance is 0.1."""
    vectors = model.encode(VOCABULARY[: TOPIC_COUNT * TOPIC_SIZE])
    neighbours = np.argsort(-vectors @ vectors.T, axis=1)[:, 1:6]
    return np.mean(neighbours // TOPIC_SIZE == np.arange(len(vectors))[:, None] // TOPIC_SIZE)
