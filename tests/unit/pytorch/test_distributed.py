"""Corpus sharding, delta merging and distributed trainers, with ranks simulated by threads."""

import uuid
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import firth
from firth_trainer.algorithms.model_builder import compose_tables
from firth_trainer.config.registry import parse_options
from firth_trainer.core.training_loop import TrainingProgress, run_epochs
from firth_trainer.corpus.corpus import read_corpus
from firth_trainer.devices import create_trainer
from firth_trainer.distributed.delta_merge import DeltaMerger, combine_deltas
from firth_trainer.distributed.torch_group import join_torch_group
from firth_trainer.process_group import SINGLE_PROCESS
from tests.support.helpers import compute_topic_purity
from tests.support.servers import find_free_ports
from tests.support.thread_group import run_on_ranks


def decode_lines(corpus):
    return " ".join(corpus.words[word] if word >= 0 else "\n" for word in corpus.ids).split("\n")[:-1]


@settings(max_examples=12, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(2, 4), st.sampled_from([1, 3, 12]), st.booleans(), st.sampled_from([1, 3, 7]), st.integers(0, 99))
def test_shards_combine_to_the_single_process_corpus(tmp_path, rank_count, file_count, phrases, min_count, seed):
    generator, directory = np.random.default_rng(seed), tmp_path / uuid.uuid4().hex
    paths = [directory / f"{index}.txt" for index in range(file_count)]
    for rank in range(rank_count + 1):
        (directory / str(rank)).mkdir(parents=True)
    for path in paths:
        lines = (" ".join("new york" if n == 4 else f"W{n}" for n in generator.zipf(1.3, 9)) for _ in range(60))
        path.write_text("\n".join(lines))
    options = parse_options({"min_count": min_count, "phrases": phrases})
    expected = read_corpus(paths, options, directory / str(rank_count))
    shards = run_on_ranks(
        rank_count, lambda group: read_corpus(paths, options, directory / str(group.rank), process_group=group)
    )
    assert ("new_york" in expected.words) == phrases
    for shard in shards:
        assert shard.words == shards[0].words
        assert shard.token_count == expected.token_count
        assert shard.sources == expected.sources
        assert dict(zip(shard.words, shard.counts, strict=True)) == dict(
            zip(expected.words, expected.counts, strict=True)
        )
        assert len(shard.ids) < 1.3 * len(expected.ids) / rank_count
    lines = [line for shard in shards for line in decode_lines(shard.reorder_words(expected.words))]
    assert sorted(map(str.split, lines)) == sorted(map(str.split, decode_lines(expected)))


def test_orthogonal_deltas_are_summed_and_equal_deltas_are_averaged():
    axes = torch.eye(6)
    orthogonal, equal = axes[1:5], axes[0].expand(4, 6)
    deltas = torch.stack([orthogonal, equal, orthogonal + 9 * equal, axes[5].expand(4, 6), 0 * equal], dim=1)
    merged = combine_deltas(deltas, axes[:, :1], torch.full((5,), 1.8))
    assert merged[0].tolist() == [0, 1, 1, 1, 1, 0]
    assert merged[1].tolist() == [1, 0, 0, 0, 0, 0]
    assert merged[2].tolist() == pytest.approx([9, 1, 1, 1, 1, 0])
    assert merged[3:].flatten().tolist() == pytest.approx([0] * 5 + [1.8] + [0] * 6)


def test_only_changed_rows_are_sent_and_all_ranks_get_the_same_table():
    def merge_table(group):
        merger = DeltaMerger(table := torch.ones(1000, 24), 8, group, torch.ones(1000))
        table[group.rank, group.rank] += 0.5
        table[999, 20] += 2  # an accumulator column
        merger.merge_changed_rows(range(1000))
        return table, group.bytes_sent

    expected = torch.ones(1000, 24)
    expected[[0, 1, 2], [0, 1, 2]], expected[999, 20] = 1.5, 7
    for table, bytes_sent in run_on_ranks(3, merge_table):
        assert torch.equal(table, expected)
        # One flag per row, and 4 rows padded to 6, in both directions.
        assert bytes_sent < 3 * 1000 + 2 * 6 * 24 * 2 + 1


@pytest.mark.parametrize(
    "user_options",
    [
        {"algo": "sgns", "decay": 3, "threads": 2},
        {"algo": "sgns", "kernel": "pytorch", "decay": 3, "epochs": 3},
        {"algo": "cbow", "loss": "hs"},
        {"algo": "fasttext", "min_n": 5},
        {"algo": "glove", "epochs": 15},
        {"algo": "glove", "kernel": "pytorch"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
@pytest.mark.slow
def test_every_model_trains_on_three_ranks_with_identical_tables(topic_corpus, tmp_path, user_options, monkeypatch):
    monkeypatch.setattr("firth_trainer.pytorch.glove.TorchGloveTrainer.get_concurrency", lambda *_: 200)  # for speed
    options = parse_options({"dim": 20, "epochs": 8, "threads": 1, "device": "cpu", "sample": 0} | user_options)

    def train_rank(group):
        (directory := tmp_path / str(group.rank)).mkdir()
        readers = SINGLE_PROCESS if options.algo == "glove" else group
        corpus = read_corpus([topic_corpus], options, directory, process_group=readers)
        with create_trainer(replace(corpus, process_group=group), options, directory, options.ngrams) as trainer:
            list(run_epochs(trainer, options, TrainingProgress()))
            return corpus.words, compose_tables(trainer, corpus.words, options.threads)

    (words, first), *others = run_on_ranks(3, train_rank)
    assert all(np.array_equal(first[name], tables[name]) for _, tables in others for name in first)
    assert compute_topic_purity(firth.publish("m", words, first["input"])) > 0.9


@pytest.mark.gpu
def test_single_rank_merge_through_nccl_preserves_the_table(monkeypatch):
    """NCCL allows one rank per GPU, so this merges a single rank's deltas, which must be unchanged."""
    environment = {"RANK": 0, "WORLD_SIZE": 1, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": find_free_ports(1)[0]}
    for name, value in environment.items():
        monkeypatch.setenv(name, str(value))
    for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
        monkeypatch.setenv(name, "lo")
    with join_torch_group() as group:
        channel, table = group.create_channel(torch.device("cuda")), torch.zeros(5000, 128, device="cuda")
        merger = DeltaMerger(table, 0, channel, torch.ones(5000, device="cuda"))
        table[::3] = torch.randn_like(table[::3])
        expected = table.clone()
        merger.merge_rows(torch.arange(50, device="cuda"))
        merger.merge_changed_rows(range(5000))
        assert not channel.uses_host_memory
        assert torch.equal(table, merger.base)
        assert torch.allclose(table, expected, rtol=0.01, atol=1e-5)
