"""Small corpora and trained models for the tests of language models and sense2vec."""

import io

import numpy as np
import pytest

import firth
from firth.errors import DamagedVersionError
from firth_store.store import Store
from firth_store.version import Version
from firth_trainer.train import train

LATE_TEXT = (
    "I'll be late for lunch.\n" * 6 + "She is late for class. We wait for lunch.\n" * 2 + "The class is over, Zed.\n"
)

# The distribution of the word after "hot". After "cold", which is rarer, it is reversed.
DRINKS = {"tea": 0.7, "soup": 0.2, "milk": 0.1}
DRINK_PAIRS = [("hot", drink) for drink, probability in DRINKS.items() for _ in range(round(30 * probability))]
DRINK_PAIRS += [("cold", drink) for drink, count in zip(DRINKS, (1, 2, 7), strict=True) for _ in range(count)]
DRINKS_TEXT = "".join(" ".join(pair) + "\n" for pair in np.random.default_rng(0).permutation(DRINK_PAIRS * 500))
DRINKS_OPTIONS = {"dim": 8, "window": 1, "epochs": 5, "lr": 0.025, "sample": 0.025}
# At sample=0.025, a word with the fraction f of the tokens is kept with probability sqrt(r) + r, where r = 0.025 / f.
KEEP_PROBABILITIES = {"hot": 0.3249, "cold": 0.6472, "tea": 0.3924, "soup": 0.75, "milk": 0.6472}

CONLLU_SAMPLE = """# text = The United States don't duck.
1\tThe\tthe\tDET\t_\t_\t3\tdet\t_\tNER=B-GPE
2\tUnited\tUnited\tPROPN\t_\t_\t3\tamod\t_\tNER=I-GPE
3\tStates\tState\tPROPN\t_\t_\t6\tnsubj\t_\tNER=E-GPE
4-5\tdon't\t_\t_\t_\t_\t_\t_\t_\t_
4\tdo\tdo\tAUX\t_\t_\t6\taux\t_\t_
5\tn't\tnot\tPART\t_\t_\t6\tadvmod\t_\t_
6\tduck\tduck\tVERB\t_\t_\t0\troot\t_\tSpaceAfter=No
6.1\tghost\t_\tVERB\t_\t_\t_\t_\t_\t_

1\tDonald\tDonald\tPROPN\t_\t_\t0\troot\t_\t_
2\tDuck\tDuck\tPROPN\t_\t_\t1\tflat:name\t_\t_
3\ttwo\ttwo\tNUM\t_\t_\t4\tnummod\t_\tner=B-DATE
4\tdays\tday\tNOUN\t_\t_\t1\tnmod\t_\tner=E-DATE
"""


def train_on_text(directory, text, **options):
    """Train the version `m` in `directory / "store"`. By default it is a trigram model."""
    (directory / "text.txt").write_text(text)
    options = {"algo": "ngram", "min_count": 2, "threads": 1} | options
    return train([directory / "text.txt"], "m", options, Store(directory / "store"))


@pytest.fixture(scope="module")
def trigram_model(tmp_path_factory):
    return train_on_text(tmp_path_factory.mktemp("trigram"), LATE_TEXT)


def assert_corruption_detected(model, name, corrupt):
    """Replace the array `name` by `corrupt(array)` in memory, and assert that the checks of `firth pull` reject it."""
    version, buffer = Version(model.ref, model.version.directory), io.BytesIO()
    np.save(buffer, corrupt(version.load_array(name).copy()))
    version._mapped_files[f"{name}.npy"] = buffer.getvalue()
    with pytest.raises(DamagedVersionError):
        firth.Model(version).embeddings.algorithm.check_files()


def get_probabilities(response):
    return {prediction.word: prediction.probability for prediction in response.results}


def subsample_counts(**counts):
    """Return the distribution of these words of DRINKS_TEXT after subsampling."""
    kept = {word: count * KEEP_PROBABILITIES[word] for word, count in counts.items()}
    return {word: count / sum(kept.values()) for word, count in kept.items()}
