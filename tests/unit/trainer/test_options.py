"""The algorithm registry, and each algorithm's options."""

from importlib.util import find_spec

import pytest

from firth.errors import InputError
from firth_trainer.config.options import TrainingOptions
from firth_trainer.config.registry import ALGORITHMS, OPTION_FIELDS, parse_options

COMMON_OPTIONS = set(TrainingOptions.model_fields)
WORD2VEC_OPTIONS = "dim epochs lr window sample centre loss decay negative ns_exponent"
NEURAL_OPTIONS = "dim epochs lr decay hidden batch_size dropout"
COUNT_OPTIONS = "context window window_weights sample"


@pytest.mark.parametrize(
    ("user_options", "expected"),
    [
        ({"algo": "sgns"}, f"{WORD2VEC_OPTIONS} vectors"),
        ({"algo": "sgns", "loss": "hs"}, "dim epochs lr window sample centre loss decay vectors"),
        ({"algo": "sgns", "parent": "m@1"}, f"{WORD2VEC_OPTIONS} vectors parent parent_rate"),
        ({"algo": "cbow"}, f"{WORD2VEC_OPTIONS} vectors"),
        ({"algo": "cbow", "buckets": 9}, f"{WORD2VEC_OPTIONS} vectors min_n max_n buckets"),
        ({"algo": "fasttext"}, f"{WORD2VEC_OPTIONS} vectors min_n max_n buckets"),
        ({"algo": "glove"}, "dim epochs lr window sample centre vectors x_max"),
        ({"algo": "sense2vec"}, f"{WORD2VEC_OPTIONS} tagger"),
        ({"algo": "counts"}, COUNT_OPTIONS),
        ({"algo": "counts", "context": "line"}, "context excerpt"),
        ({"algo": "ppmi"}, f"{COUNT_OPTIONS} context_smoothing add_k shift"),
        ({"algo": "ppmi-svd"}, f"{COUNT_OPTIONS} context_smoothing add_k shift dim centre singular_power"),
        ({"algo": "brown"}, "clusters"),
        ({"algo": "tfidf"}, "excerpt weights"),
        ({"algo": "lsa"}, "excerpt weights dim"),
        ({"algo": "doc2vec"}, "dim epochs lr sample decay negative ns_exponent excerpt mode train_words"),
        (
            {"algo": "doc2vec", "mode": "dm"},
            "dim epochs lr sample decay negative ns_exponent excerpt mode window centre",
        ),
        ({"algo": "ngram"}, "order"),
        ({"algo": "nnlm"}, f"{NEURAL_OPTIONS} order"),
        ({"algo": "elmo"}, f"{NEURAL_OPTIONS} centre epoch_tokens"),
    ],
    ids=lambda value: "-".join(map(str, value.values())) if isinstance(value, dict) else "",
)
def test_record_holds_exactly_the_active_options_and_parses_to_the_same_options(user_options, expected):

    record = parse_options(user_options).to_record()
    assert record.keys() - COMMON_OPTIONS == set(expected.split())
    assert parse_options(record, token_count=1000).to_record() == record


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_every_algorithm_has_a_build_module(algo):
    assert find_spec(f"firth_trainer.algorithms.{ALGORITHMS[algo].module}") is not None


@pytest.mark.parametrize("algo", ALGORITHMS)
def test_option_shared_by_algorithms_has_one_type_range_and_description(algo):
    """The CLI has one flag per option name, and builds it from the first algorithm's field."""
    for name, field in ALGORITHMS[algo].options_class.model_fields.items():
        if name != "algo":
            flag_field = OPTION_FIELDS[name]
            assert field.annotation == flag_field.annotation
            assert field.metadata == flag_field.metadata
            assert field.description == flag_field.description


@pytest.mark.parametrize(
    ("user_options", "message"),
    [
        ({"algo": "bert"}, "`algo` is bert, expected one of sgns, cbow"),
        ({"algo": "brown", "x_max": 3}, "`x_max` does not apply here; it needs `algo` glove."),
        ({"algo": "doc2vec", "loss": "hs"}, "it needs `algo` sgns, cbow, fasttext or sense2vec."),
        ({"algo": "doc2vec", "window": 3}, 'it needs `mode="dm"` or `train_words=True`.'),
        ({"loss": "hs", "negative": 3}, '`negative` does not apply here; it needs `loss="ns"`.'),
        ({"algo": "lsa", "device": "cuda"}, '`algo="lsa"` runs only on the CPU.'),
        ({"dims": 3}, "`dims` is 3. Extra inputs are not permitted."),
    ],
)
def test_errors_name_python_parameters(user_options, message):
    with pytest.raises(InputError) as error:
        parse_options(user_options)
    assert message in str(error.value)
