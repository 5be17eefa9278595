"""Adaptation through `firth.index`, with the trainer in this process."""

import numpy as np
import pytest
import torch
from scipy.sparse import csr_array

import firth
from firth.collection.collection import open_collection
from firth_trainer.adaptation.stages import adapt_vectors
from firth_trainer.adaptation.token_table import TokenTable
from tests.support.topic_records import (
    TOPICS,
    UNUSED_WORDS,
    VOCABULARY,
    compute_topic_precision,
    import_topic_encoder,
    make_topic_records,
)


@pytest.fixture(autouse=True)
def run_trainer_in_process(monkeypatch):
    monkeypatch.setattr(
        "firth.operations.indexer.adaptation.adapter.run_trainer",
        lambda job, device, seed, _directory: adapt_vectors(job, device, seed),
    )
    monkeypatch.setattr("firth_trainer.adaptation.tuning.MAX_STEPS", 30)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)  # These tensors are too small for a thread pool.
    yield
    torch.set_num_threads(thread_count)


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return import_topic_encoder(tmp_path_factory.mktemp("adaptation"))


def adapt(encoder, records, name="shop", **options):
    return firth.index(records, name, model=encoder, adapt=True, **{"device": "cpu", **options})


def assert_vectors_match_encoder(model):
    for segment in open_collection(model.embeddings).segments:
        passages = [segment.get_passage(index) for index in range(segment.passage_count)]
        np.testing.assert_allclose(segment.vectors, model.encode(passages), atol=1e-3)


def test_first_step_follows_autograd():
    rng = np.random.default_rng(0)
    counts = rng.integers(1, 4, (5, 7)).astype(np.float32)
    counts[:, 3] = 0
    vectors, targets = (torch.from_numpy(rng.normal(size=(rows, 4)).astype(np.float32)) for rows in (7, 5))
    table = TokenTable(vectors)
    table.run_step(csr_array(counts), lambda unit_vectors: (unit_vectors * targets).sum())

    leaf = vectors.clone().requires_grad_()
    (torch.nn.functional.normalize(torch.from_numpy(counts) @ leaf) * targets).sum().backward()
    # AdaGrad's first step is the learning rate times the gradient's direction.
    moved = vectors - 0.12 * vectors.norm(dim=1, keepdim=True) * torch.nn.functional.normalize(leaf.grad)
    np.testing.assert_allclose(table.vectors.numpy(), moved.numpy(), atol=1e-6)


@pytest.mark.parametrize("options", [{}, {"dtype": "int8", "weights": True, "mapping": True}])
def test_adaptation_learns_the_topics_and_leaves_other_tokens(encoder, tmp_path, options):
    encoder = import_topic_encoder(tmp_path, **options) if options else encoder
    model = adapt(encoder, iter(make_topic_records()))
    stage = model.report.adaptation.text
    assert (stage.training_count, stage.validation_count) == (268, 32)
    assert stage.mrr_after > stage.mrr_before
    assert compute_topic_precision(encoder) < 0.2
    assert compute_topic_precision(model) > 0.5
    np.testing.assert_array_equal(model.encode(UNUSED_WORDS), encoder.encode(UNUSED_WORDS))
    assert_vectors_match_encoder(model)
    assert model.version.manifest.provenance.options["adaptation"] == model.report.adaptation.model_dump()
    encoder.version.verify()
    model.version.verify()


def test_text_without_topics_leaves_the_encoder_unchanged(encoder):
    model = adapt(encoder, make_topic_records(400, [VOCABULARY]))
    assert not model.report.adaptation.applied
    assert model.report.adaptation.text.steps == 0
    assert (model.version.directory / "pieces.npy").samefile(encoder.version.directory / "pieces.npy")
    assert_vectors_match_encoder(model)


def test_gain_below_the_minimum_is_discarded(encoder, monkeypatch):
    monkeypatch.setattr("firth_trainer.adaptation.tasks.ClozeTask.min_relative_gain", 100)
    model = adapt(encoder, make_topic_records(120))
    assert not model.report.adaptation.applied
    assert open_collection(model.embeddings).record.lexical_weight == 1


def test_result_depends_on_the_seed_but_not_on_order_or_duplicates(encoder):
    records = make_topic_records(120)
    duplicates = [{"id": f"copy{record['id']}", "text": record["text"]} for record in records]
    expected = adapt(encoder, records).encode(VOCABULARY)
    np.testing.assert_array_equal(adapt(encoder, duplicates + records[::-1]).encode(VOCABULARY), expected)
    assert not np.allclose(adapt(encoder, records, seed=2).encode(VOCABULARY), expected, atol=0.01)


def test_updates_adapt_keep_and_replace_the_encoder(encoder):
    records = make_topic_records()
    long_record = {"id": "long", "text": " ".join(TOPICS[0] * 30)}
    plain = firth.index([*records[:200], long_record], "shop", model=encoder)
    adapted = firth.index(records[200:], parent=plain, delete=["0"], adapt=True, device="cpu")
    assert (adapted.report.records, adapted.report.added, adapted.report.removed) == (300, 100, 1)
    assert compute_topic_precision(adapted) > 0.5
    assert_vectors_match_encoder(adapted)

    updated = firth.index(records[:1], parent=adapted)
    np.testing.assert_array_equal(updated.encode(VOCABULARY), adapted.encode(VOCABULARY))
    assert updated.version.manifest.provenance.options["adapted"]
    assert open_collection(updated.embeddings).record.lexical_weight == 0.5

    reset = firth.index(parent=updated, model=encoder)
    np.testing.assert_array_equal(reset.encode(VOCABULARY), encoder.encode(VOCABULARY))
    assert "adapted" not in reset.version.manifest.provenance.options
    assert_vectors_match_encoder(reset)


def test_hybrid_score_of_an_adapted_collection_counts_the_cosine_twice(encoder):
    records = [{**record, "number": index} for index, record in enumerate(make_topic_records(120))]
    model, query = adapt(encoder, records, field="number"), UNUSED_WORDS[0]
    # BM25 is 0, and feedback from the only candidate moves the query halfway to it.
    cosine = model.search(query, filter={"number": 0}, mode="dense").results[0].score
    actual = model.search(query, filter={"number": 0}).results[0].score
    assert actual == pytest.approx(2 / 3 * ((1 + cosine) / 2) ** 0.5, abs=1e-3)


def test_pairs_teach_query_words_that_no_record_has(encoder):
    records, rng = make_topic_records(), np.random.default_rng(1)
    # Each query has its topic's own query word, and a random one.
    pairs = [(f"{UNUSED_WORDS[index % 10]} {rng.choice(UNUSED_WORDS[10:])}", index) for index in range(300)]

    def compute_precision(model):
        scores = model.encode(UNUSED_WORDS[:10]) @ model.encode([record["text"] for record in records]).T
        return np.mean(scores.argmax(axis=1) % 10 == np.arange(10))

    model = adapt(encoder, records, pairs=pairs)
    assert model.report.adaptation.pairs.mrr_after > 2 * model.report.adaptation.pairs.mrr_before
    assert compute_precision(adapt(encoder, records)) <= 0.3
    assert compute_precision(model) >= 0.8


@pytest.mark.skipif(torch.cuda.is_available(), reason="CUDA is available")
def test_missing_gpu_is_an_error(encoder):
    with pytest.raises(firth.InputError, match="PyTorch finds no such device"):
        adapt(encoder, make_topic_records(), device="cuda")


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_gpu_gives_the_same_vectors_as_the_cpu(encoder):
    records = make_topic_records()
    options = {"pairs": [(record["text"][:7], record["id"]) for record in records]}
    actual, expected = adapt(encoder, records, device="auto", **options), adapt(encoder, records, **options)
    assert actual.report.adaptation.device == "cuda"
    assert actual.report.adaptation.applied
    assert np.vecdot(actual.encode(VOCABULARY), expected.encode(VOCABULARY)).min() > 0.98
