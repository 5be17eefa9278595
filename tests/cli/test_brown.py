"""Training, querying, exporting and replicating Brown clusters."""

import numpy as np
import pytest

import firth
from tests.support.helpers import parse_json_output
from tests.support.stores import replace_remote_file

WORD_CLASSES = [["the", "a"], ["cat", "dog", "fox"], ["sees", "bites", "likes"], ["here", "there"]]


@pytest.fixture
def brown_model(run_cli, tmp_path):
    generator = np.random.default_rng(0)
    lines = [" ".join(generator.choice(WORD_CLASSES[index]) for index in (0, 1, 2, 0, 1, 3)) for _ in range(200)]
    (tmp_path / "text").write_text("\n".join(lines))
    assert run_cli("train", tmp_path / "text", "--name", "m", "--algo", "brown", "--clusters", 4).exit_code == 0
    return firth.open("m")


def test_parts_of_speech_become_clusters(brown_model, run_cli):
    responses = [brown_model.cluster(word_class[0].title()) for word_class in WORD_CLASSES]
    for word_class, response in zip(WORD_CLASSES, responses, strict=True):
        assert {member.word for member in response.results} == set(word_class[1:])
        assert {member.bits for member in response.results} == {response.bits}
    assert sum(0.5 ** len(response.bits) for response in responses) == 1  # They are the leaves of a full binary tree.
    deepest = max(responses, key=lambda response: len(response.bits))
    subtree = parse_json_output(run_cli("cluster", "m", deepest.word, "--bits", 1, "-k", 99, "--json"))
    others = [word for word in brown_model.words if word != deepest.word]
    expected = [word for word in others if brown_model.cluster(word).bits[0] == deepest.bits[0]]
    assert [member["word"] for member in subtree["results"]] == expected
    assert subtree["total"] > deepest.total
    assert "It supports: cluster" in run_cli("neighbours", "m", "cat").stderr


def test_paths_export_lists_every_word(brown_model, run_cli, tmp_path):
    assert "name a .txt file" in run_cli("export", "m", tmp_path / "paths.npz").stderr
    assert run_cli("export", "m", tmp_path / "paths").exit_code == 0
    rows = [line.split("\t") for line in (tmp_path / "paths").read_text().splitlines()]
    entries = brown_model.vocabulary().results
    expected = [[brown_model.cluster(entry.word).bits, entry.word, str(entry.count)] for entry in entries]
    assert rows == sorted(expected, key=lambda row: row[0])


def test_clusters_replicate_and_corrupt_ones_are_rejected(brown_model, tmp_path):
    firth.push(remote := tmp_path / "remote")
    firth.pull(remote, store=tmp_path / "other")
    assert firth.open("m", tmp_path / "other").cluster("cat") == brown_model.cluster("cat")
    np.save(tmp_path / "array.npy", np.full(len(brown_model), 4, np.int32))
    replace_remote_file(remote, "clusters.npy", (tmp_path / "array.npy").read_bytes())
    assert "is damaged" in firth.pull(remote, store=tmp_path / "third").failed["m@1"]
