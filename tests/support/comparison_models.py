"""Synthetic versions for the tests of comparison, alignment and maps."""

import numpy as np
import pytest

import firth

TRANSLATION_PAIRS = [(f"a{row}", f"b{row}") for row in range(0, 400, 4)]
ERA_WORDS = [f"w{row}" for row in range(1500)]
ERA_COUNTS = 8_000 // np.arange(1, 1501)


def make_rotation(dim, seed=1):
    return np.linalg.qr(np.random.default_rng(seed).normal(size=(dim, dim)))[0]


@pytest.fixture
def language_pair():
    """Versions `a` and `b`, in which `a7` translates to `b7`. Both have `no`: frequent in `a`, and rare in `b`."""
    generator = np.random.default_rng(0)
    meanings = generator.normal(size=(401, 20))
    noisy = (meanings + generator.normal(0, 0.4, meanings.shape)) @ make_rotation(20) * 5
    return [
        firth.publish(name, [*(f"{name}{row}" for row in range(400)), "no"], vectors, counts=[50] * 400 + [count])
        for name, vectors, count in (("a", noisy, 50), ("b", meanings, 2))
    ]


@pytest.fixture
def era_models():
    """Versions `early` and `late`. `late` is rotated and translated, with more noise for rarer words.

    Only w40 changes its meaning.
    """
    generator = np.random.default_rng(0)
    before = generator.normal(size=(1500, 12))
    after = before + generator.normal(size=before.shape) * 2.5 / np.sqrt(ERA_COUNTS)[:, None]
    after[40] = before[40] + 1.5 * before[700]
    transformed = np.array([after[0], *after]) @ make_rotation(12) + 0.1
    early = firth.publish("early", [*ERA_WORDS, "thee"], [*before, before[0]], counts=[*ERA_COUNTS, 3])
    late = firth.publish("late", ["app", *ERA_WORDS], transformed, counts=[9000, *ERA_COUNTS])
    return early, late


@pytest.fixture
def clustered_model():
    """The version `blobs`, with four clusters of 40 words. `g2w7` is in cluster 2."""
    generator = np.random.default_rng(0)
    vectors = np.repeat(generator.normal(size=(4, 16)), 40, axis=0) + generator.normal(0, 0.35, (160, 16))
    return firth.publish("blobs", [f"g{row // 40}w{row % 40}" for row in range(160)], vectors)
