"""`firth train`, from corpus to published version."""

import math
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import firth
from tests.support.helpers import assert_rejected, compute_topic_purity, make_topic_text, parse_json_output
from tests.support.training import train_on_topics as train_on_topics

ALGOS = ["sgns", "glove"]
ENGINES = [
    pytest.param(["--device", "cpu"], id="numba"),
    pytest.param(["--device", "cpu", "--kernel", "pytorch", "--threads", 1], id="pytorch", marks=pytest.mark.slow),
    pytest.param(["--device", "cuda"], id="triton", marks=pytest.mark.gpu),
    pytest.param(["--device", "cuda", "--kernel", "pytorch"], id="pytorch-cuda", marks=pytest.mark.gpu),
]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("algo", ALGOS)
def test_training_recovers_the_topics(train_on_topics, algo, engine):
    description = parse_json_output(train_on_topics("--algo", algo, "--dim", 20, "--epochs", 6, *engine, "--json"))
    assert compute_topic_purity(firth.open("m")) > 0.98
    assert len(description["losses"]) == 6
    assert description["losses"][-1] < 0.9 * description["losses"][0]
    assert (description["tokens"], description["words"], description["dim"]) == (36_000, 200, 20)


MODELS = [
    "--algo cbow",
    "--algo cbow --loss hs",
    "--algo cbow --loss softmax",
    "--algo cbow --min-n 5",
    "--loss hs",
    "--loss softmax",
    "--algo fasttext --min-n 5",  # longer than the topic prefix, so that n-grams do not reveal the topic
    "--algo fasttext --min-n 5 --loss hs",
    "--ns-exponent 0 --vectors output",
]


@pytest.mark.parametrize(
    ("model", "engine"),
    [
        pytest.param(
            model,
            *engine.values,
            id=f"{model}-{engine.id}",
            marks=[pytest.mark.exhaustive] if engine.id == "pytorch" else engine.marks,
        )
        for model in MODELS
        for engine in ENGINES[:3]
        if not ("softmax" in model and engine.id == "pytorch")  # The default engine already uses PyTorch for it.
    ],
)
@pytest.mark.slow
def test_every_model_and_loss_recovers_the_topics(train_on_topics, model, engine):
    description = parse_json_output(train_on_topics("--dim", 20, "--epochs", 6, *model.split(), *engine, "--json"))
    assert compute_topic_purity(firth.open("m")) > 0.98
    assert description["losses"][-1] < 0.98 * description["losses"][0]


def test_full_softmax_is_rejected_for_a_large_vocabulary(train_on_topics, store, monkeypatch):
    monkeypatch.setattr("firth_trainer.core.word2vec.MAX_SOFTMAX_WORDS", 100)
    assert_rejected(train_on_topics("--loss", "softmax"), store, "has 200", "--max-vocab")


@pytest.mark.parametrize("engine", ENGINES[:3])
def test_weight_decay_is_exponential_in_the_summed_rate(train_on_topics, store, engine):
    # At this learning rate the updates are negligible, and the rates of two epochs sum to 1e-4.
    for decay in (0, 1000):
        train_on_topics("--lr", 1e-4, "--epochs", 2, "--decay", decay, "--no-centre", *engine)
    undecayed, decayed = (np.linalg.norm(store.open(f"m@{number}").load_array("output")) for number in (1, 2))
    assert decayed / undecayed == pytest.approx(math.exp(-0.1), rel=2e-3)


@pytest.mark.parametrize("engine", [ENGINES[0], ENGINES[2]])
@pytest.mark.parametrize(
    "shape",
    [
        ["--dim", 7, "--window", 2, "--negative", 1],
        ["--dim", 301, "--window", 50, "--negative", 25, "--sample", 0],
        ["--dim", 1000, "--window", 3, "--negative", 6],
        ["--algo", "cbow", "--dim", 33, "--window", 50, "--negative", 70, "--sample", 0],
        ["--algo", "fasttext", "--min-n", 5, "--dim", 33, "--window", 50, "--negative", 25, "--sample", 0],
        ["--algo", "glove", "--dim", 9, "--window", 2],
        ["--algo", "glove", "--dim", 600, "--window", 100, "--x-max", 100],
    ],
)
@pytest.mark.slow
def test_any_shape_trains(train_on_topics, shape, engine):
    assert train_on_topics("--epochs", 10, *shape, *engine).exit_code == 0
    assert compute_topic_purity(firth.open("m")) > 0.9


@pytest.mark.parametrize("engine", ENGINES[1:3])
def test_corpus_larger_than_device_memory_is_streamed(train_on_topics, monkeypatch, engine):
    monkeypatch.setattr("firth_trainer.pytorch.device_sampler._MAX_VALUES_PER_SPAN", 50_000)
    monkeypatch.setattr("firth_trainer.pytorch.device_sampler._MAX_IDS_FRACTION", 0)
    assert train_on_topics("--dim", 20, "--epochs", 6, *engine).exit_code == 0
    assert compute_topic_purity(firth.open("m")) > 0.98


def test_rows_trained_in_per_thread_copies_are_learned(train_on_topics, monkeypatch):
    monkeypatch.setattr("firth_trainer.cpu.word2vec._MIN_HOT_ROW_UPDATES", 1)  # so that every row is copied
    assert train_on_topics("--dim", 20, "--epochs", 20, "--threads", 3).exit_code == 0
    assert compute_topic_purity(firth.open("m")) > 0.98


@pytest.mark.parametrize("algo", ALGOS)
@pytest.mark.slow
def test_the_end_of_a_very_long_line_is_trained(run_cli, tmp_path, algo):
    generator = np.random.default_rng(0)
    filler = " ".join(f"f{word}" for word in generator.integers(50, size=400_000))
    sections = (
        " ".join(f"t{topic}w{word}" for word in generator.integers(20, size=300)) for topic in list(range(4)) * 20
    )
    (tmp_path / "line.txt").write_text(f"{filler} {' '.join(sections)}")
    assert run_cli("train", tmp_path / "line.txt", "--name", "m", "--algo", algo, "--dim", 16).exit_code == 0
    model = firth.open("m")
    assert all(model.neighbours(f"t{topic}w0", 1).results[0].word[:2] == f"t{topic}" for topic in range(4))


@pytest.mark.parametrize("engine", ENGINES[:2])
@pytest.mark.parametrize("algo", ALGOS)
@pytest.mark.slow
def test_single_thread_with_a_seed_is_deterministic(train_on_topics, store, algo, engine):
    for seed in (5, 5, 6):
        train_on_topics("--algo", algo, "--epochs", 1, "--seed", seed, *engine, "--threads", 1)
    first, second, third = (store.open(f"m@{number}").manifest for number in (1, 2, 3))
    assert first.files == second.files
    assert first.digest == second.digest != third.digest


@pytest.mark.parametrize("engine", ENGINES)
def test_sgns_loss_is_the_mean_per_pair(train_on_topics, engine):
    # Without training, every term is log 2. PyTorch skips a negative that equals the centre word: 1 in 200 here.
    arguments = "--lr", 1e-9, "--epochs", 1, "--negative", 7, "--dim", 400, "--json"
    losses = parse_json_output(train_on_topics(*arguments, *engine))["losses"]
    assert losses == pytest.approx([(1 + 7) * math.log(2)], rel=6e-3)


def test_progress_goes_to_stderr_with_speed_and_time_left(train_on_topics):
    result = train_on_topics("--epochs", 2)
    assert result.stdout == "Published m@1: 200 words x 100\n"
    assert all(phrase in result.stderr for phrase in ("epoch 2/2: loss ", " words/s, ", " left"))


@pytest.mark.slow
def test_raw_tables_can_be_recovered_whichever_vectors_are_served(train_on_topics, store):
    for flags in (["--no-centre"], ["--centre"], ["--vectors", "output", "--no-centre"], ["--vectors", "mean"]):
        train_on_topics("--threads", 1, "--dim", 10, *flags)
    raw, centred, output, mean = (store.open(f"m@{number}") for number in (1, 2, 3, 4))
    inputs, outputs = raw.load_array("vectors"), raw.load_array("output")
    assert centred.load_array("vectors").mean(axis=0) == pytest.approx(0, abs=1e-6)
    assert centred.load_array("vectors") + centred.load_array("centre") == pytest.approx(inputs, abs=1e-6)
    assert np.array_equal(output.load_array("vectors"), outputs)
    assert np.array_equal(output.load_array("input"), inputs)
    assert mean.load_array("vectors") + mean.load_array("centre") == pytest.approx((inputs + outputs) / 2, abs=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("algo", ALGOS)
def test_a_run_that_overflows_publishes_nothing(train_on_topics, store, monkeypatch, algo, engine):
    monkeypatch.setattr("firth_trainer.core.tables._fill_uniform", lambda table, *_: table.fill(1e30))
    result = train_on_topics("--algo", algo, "--epochs", 2, *engine)
    assert_rejected(result, store, "diverged", "--lr")


@pytest.mark.parametrize(("algo", "lr"), [("sgns", 0.5), ("sgns", 5), ("glove", 50), ("glove", 1000)])
def test_a_run_that_diverges_publishes_nothing(train_on_topics, store, algo, lr):
    result = train_on_topics("--algo", algo, "--lr", lr, "--epochs", 2)
    assert_rejected(result, store, "diverged", "--lr")


def test_learning_rate_above_the_limit_is_rejected(train_on_topics, store):
    assert_rejected(train_on_topics("--algo", "glove", "--lr", 1e30), store, "--lr is 1e+30")


@pytest.mark.parametrize("engine", [ENGINES[0], ENGINES[2]])
@pytest.mark.parametrize("word_count", [3, 8, 20, 40])
@pytest.mark.parametrize("algo", ["sgns", "cbow", "fasttext"])
def test_tiny_vocabularies_do_not_diverge(run_cli, tmp_path, algo, word_count, engine):
    walk = np.random.default_rng(0).integers(2, size=30_000).cumsum() % word_count
    (tmp_path / "walk.txt").write_text(" ".join(f"item{index}" for index in walk))
    description = parse_json_output(
        run_cli("train", tmp_path / "walk.txt", "--name", "m", "--algo", algo, *engine, "--json")
    )
    assert description["losses"][-1] < 0.8 * (1 + description["options"]["negative"]) * math.log(2)


def test_glove_subsamples_once_and_stores_the_original_counts(train_on_topics, store):
    for sample in (0, 1e-3):
        train_on_topics("--algo", "glove", "--dim", 20, "--sample", sample)
    full, subsampled = (store.open(f"m@{number}") for number in (1, 2))
    assert np.array_equal(full.load_array("counts"), subsampled.load_array("counts"))
    # The biases fit the log counts, which subsampling lowers.
    assert subsampled.load_array("biases").mean() < full.load_array("biases").mean()
    assert compute_topic_purity(firth.open("m")) > 0.98


@pytest.mark.parametrize("engine", [ENGINES[0], ENGINES[2]])
@pytest.mark.parametrize("algo", ALGOS)
@pytest.mark.parametrize(
    "text",
    ["a b\n", "the cat sat on the mat\n", "a b " * 50_000, "a b c d e f g h\n" * 5000, make_topic_text(20)],
    ids=["two words", "one sentence", "two words repeated", "one line repeated", "twenty lines"],
)
def test_tiny_corpora_train_under_the_defaults(run_cli, tmp_path, algo, text, engine):
    (tmp_path / "tiny.txt").write_text(text)
    result = run_cli("train", tmp_path / "tiny.txt", "--name", "m", "--algo", algo, "--min-count", 1, *engine)
    assert result.exit_code == 0, result.output
    assert set(firth.open("m").words) == set(text.split())


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("empty.txt", b"", "empty"),
        ("marks.txt", b" \n... !!! \n", "empty"),
        ("rare.txt", b"each word only once\n", "--min-count"),
        ("list.txt", b"one\ntwo\n" * 99 + b"one-two\n", "on each line"),
        ("noise.bin", np.random.default_rng(0).bytes(5000), "binary"),
        ("zeros.txt", b"text\0" * 99, "binary"),
        ("latin.txt", b"plain words\n" * 200_000 + "café\n".encode("cp1252"), "--encoding"),
        ("wide.txt", "some words here\n".encode("utf-16-le"), "--encoding"),
        ("cut.txt.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03", "truncated"),
        ("plain.xz", b"not really compressed", "misnamed"),
        ("rows.csv", b"1,some words\n" * 9, "--text-field"),
        ("texts.tar.gz", b"", "Unpack"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_corpus_error_names_the_cause(run_cli, tmp_path, store, name, content, phrase):
    (tmp_path / name).write_bytes(content)
    assert_rejected(run_cli("train", tmp_path / name, "--name", "m"), store, phrase)


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--dim", 0], "--dim is 0"),
        (["--lr", "nan"], "--lr is nan"),
        (["--algo", "glove", "--negative", 3], "--negative does not apply"),
        (["--x-max", 3], "--x-max does not apply"),
        (["--loss", "hs", "--negative", 3], "--negative does not apply"),
        (["--min-n", 3], "it needs --algo cbow or fasttext"),
        (["--algo", "fasttext", "--min-n", 5, "--max-n", 3], "above --max-n"),
        (["--algo", "fasttext", "--vectors", "mean"], "Use --vectors input"),
        (["--loss", "hs", "--vectors", "output"], "holds a tree"),
        (["--phrase-passes", 2], "it needs --phrases"),
        (["--parent-rate", 0], "it needs --from"),
        (["--memory", 4], "with its unit"),
        (["--stem", "klingon"], "Cannot stem"),
        (["--lemmatise", "klingon"], "Cannot lemmatise"),
        (["--stop-words", "klingon"], "neither a file nor one of"),
        (["--text-field", "body"], "Set --format to jsonl"),
        (["--eval", "missing.txt"], "Cannot read"),
        (["--encoding", "klingon"], "Unknown encoding"),
        (["--name", "../out"], "not a model name"),
        (["--store", ""], "is empty"),
        (["missing.txt"], "does not exist"),
    ],
)
def test_invalid_options_are_rejected(train_on_topics, store, arguments, phrase):
    assert_rejected(train_on_topics(*arguments), store, phrase)


def test_unavailable_device_is_rejected(train_on_topics, store, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    assert_rejected(train_on_topics("--device", "cuda"), store, "--device cpu")


@pytest.mark.gpu
def test_gpu_out_of_memory_error_names_a_remedy(train_on_topics, store):
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-5)
    try:
        result = train_on_topics("--device", "cuda", "--dim", 100_000)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert_rejected(result, store, "ran out of memory", "--min-count")


@pytest.mark.parametrize("message", ["CUDA error: out of memory", "MPS backend out of memory (MPS allocated: 9 GB)"])
def test_out_of_memory_error_outside_the_allocator_names_a_remedy(train_on_topics, store, monkeypatch, message):
    monkeypatch.setattr("firth_trainer.devices._create_torch_trainer", Mock(side_effect=RuntimeError(message)))
    assert_rejected(train_on_topics("--kernel", "pytorch"), store, "ran out of memory", "--dim")


@pytest.mark.gpu
@pytest.mark.parametrize("algo", ["sgns", "cbow", "fasttext"])
def test_parent_rate_zero_freezes_parent_words_on_a_gpu(run_cli, topic_corpus, tmp_path, algo):
    (tmp_path / "more.txt").write_text(make_topic_text(seed=1).replace("t3w7", "new"))
    for arguments in (
        [topic_corpus, "--name", "m", "--algo", algo, "--dim", 20, "--vectors", "input"],
        [tmp_path / "more.txt", "--from", "m", "--parent-rate", 0, "--epochs", 20],
    ):
        parse_json_output(run_cli("train", *arguments, "--device", "cuda", "--json"))
    parent, child = firth.open("m"), firth.open("m-continued")
    before, after = (model.vectors[list(model.words).index("t5w5")] for model in (parent, child))
    assert after == pytest.approx(before, abs=1e-5)
    assert child.neighbours("new", 1).results[0].word[:2] == "t3"
