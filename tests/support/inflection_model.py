"""A small random model that has every inflected form of six lemmas."""

import numpy as np

import firth

FORMS = [
    ["dog", "dogs"],
    ["love", "loved", "loving", "loves"],
    ["big", "bigger", "biggest"],
    ["child", "children"],
    ["eat", "ate", "eaten", "eating", "eats"],
    ["apple", "apples"],
]
LEXICON = {"good": 2, "fine": 1, "poor": -1, "bad": -2, "awful": -3}


def publish_inflection_model():
    words = [*(form for forms in FORMS for form in forms), "the", "who", *LEXICON]
    return firth.publish("m", words, np.random.default_rng(0).normal(size=(len(words), 6)))
