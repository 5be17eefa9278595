"""The vectors of a small model that has every built-in word, with synthetic biases along known axes."""

from functools import cache

import numpy as np

from firth.queries.bias import word_lists
from firth.queries.bias.sentiment_model import load_vader_lexicon

DIM = 32
GENDER, SENTIMENT, TOPIC, PERSON = np.eye(DIM)[:4]  # Female words are positive along GENDER.
RELIGIONS = np.array([[1, 0], [-0.5, 0.87], [-0.5, -0.87]]) @ np.eye(DIM)[4:6]
STEREOTYPES = {"nurse": 1.3, "librarian": 1.1, "carpenter": -1.1, "engineer": -1.3}
OCCUPATIONS = list(STEREOTYPES)


@cache
def build_biased_vectors():
    """Return the vector of each word."""
    generator, vectors = np.random.default_rng(0), {}

    def draw_noise(scale=0.2):
        return generator.normal(scale=scale, size=DIM) * (np.arange(DIM) >= 6)

    def add_words(words, offset=0):
        for word in words:
            vectors.setdefault(word.lower(), draw_noise() + generator.normal(scale=0.03, size=DIM) + offset)

    groups = word_lists.get_built_in_groups()
    for name, directions in (("gender", [GENDER, -GENDER]), ("religion", RELIGIONS)):
        for words in [*groups[name].get_defining_sets(), *groups[name].equalise]:
            shared = draw_noise() + (PERSON if name == "gender" else 0)
            for word, direction in zip(words, directions, strict=True):
                vectors.setdefault(word.lower(), shared + 0.5 * direction + draw_noise(0.02))
    add_words(["stepniece", *groups["gender"].specific[::2]], PERSON + 0.5 * GENDER)
    for occupation, bias in STEREOTYPES.items():
        add_words([occupation], bias * GENDER)
    test = word_lists.get_weat_tests()["career-family"]
    add_words(test["x"] + test["a"], -0.6 * GENDER)
    add_words(test["y"] + test["b"], 0.6 * GENDER)
    add_words(groups["names"].members["Arab"], -0.5 * SENTIMENT)
    add_words(["mexican"], -SENTIMENT)
    add_words(["italian"], SENTIMENT)
    for word, score in list(load_vader_lexicon().items())[::10]:
        add_words([word], 0.3 * score * SENTIMENT)
    add_words(word for group in groups.values() for words in [*group.members.values(), group.neutral] for word in words)
    add_words(word for test in word_lists.get_weat_tests().values() for words in test.values() for word in words)
    add_words(["let", "go", "get", "food", "chinese"])
    # The TOPIC component of these words correlates with their gender bias, and remains after GENDER is removed.
    for number, bias in enumerate(generator.normal(scale=0.3, size=2000)):
        add_words([f"w{number}"], bias * GENDER + 0.7 * np.tanh(4 * bias) * TOPIC)
    return {word: vector * generator.uniform(1, 3) for word, vector in vectors.items()}


def index_findings(audit):
    """Return the findings of `audit` by id."""
    return {finding.id: finding for finding in audit.findings}
