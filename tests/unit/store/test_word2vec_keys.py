"""Keys with spaces in word2vec's binary format: each row gets its own vector, or the file is rejected."""

import io

import numpy as np
import pytest
from gensim.models import KeyedVectors

import firth
from firth_store.formats import word2vec
from firth_store.formats.common import FormatError

PLAIN_KEYS = ["river", "stone", "Bridge", "a", "1999", "<unk>", "дом", "of", "w17", "Apple"]
SPACED_KEYS = ["new york", "new car", " ", "", "    ", "x ", " x", "new york city", "route 66", "дом 2", ". . ."]
DISTRIBUTIONS = {
    "normal": lambda rng, shape: rng.normal(0, 0.3, shape),
    "uniform": lambda rng, shape: rng.random(shape),
    "integers": lambda rng, shape: rng.integers(-3, 4, shape),
    "any-magnitude": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-30, 30, shape),
}


def serialize_binary(keys, vectors, terminator=b""):
    records = (key.encode() + b" " + vector.tobytes() + terminator for key, vector in zip(keys, vectors, strict=True))
    return b"%d %d\n" % vectors.shape + b"".join(records)


def parse_binary(content):
    blocks = list(word2vec.read_binary(io.BufferedReader(io.BytesIO(content)), "utf-8").blocks)
    keys = [key.decode(errors="replace") for keys, _ in blocks for key in keys]
    return keys, np.concatenate([vectors for _, vectors in blocks]).tobytes()


def test_gensim_file_keeps_phrases_and_drops_blank_keys(tmp_path):
    keys = ["river", "new york", "stone", " ", "bridge"]
    oracle = KeyedVectors(8)
    oracle.add_vectors(keys, np.random.default_rng(0).normal(0, 0.3, (5, 8)))
    oracle.save_word2vec_format(tmp_path / "v.bin", binary=True)
    assert (tmp_path / "v.bin").read_bytes() == serialize_binary(keys, oracle.vectors)  # The other tests rely on this.
    result = firth.import_vectors(tmp_path / "v.bin", "m")
    model = firth.open("m")
    assert model.words == ["river", "new york", "stone", "bridge"]
    assert np.array_equal(model.vectors, oracle[model.words])
    assert "Dropped for having no word: 1 of the rows." in result.notes


@pytest.mark.parametrize("terminator", [b"", b"\n"])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_rows_are_correct_or_file_is_rejected(distribution, terminator):
    rng, rejected_dims = np.random.default_rng(0), []
    dims = [1, 2, 3, 4, 8, 50, 300] * 40
    for dim in dims:
        keys = rng.permutation(PLAIN_KEYS)[:5].tolist()
        for row in rng.integers(5, size=2):
            keys[row] = SPACED_KEYS[rng.integers(len(SPACED_KEYS))]
        vectors = DISTRIBUTIONS[distribution](rng, (5, dim)).astype("<f4")
        try:
            parsed = parse_binary(serialize_binary(keys, vectors, terminator))
        except FormatError:
            rejected_dims.append(dim)
            continue
        assert parsed == ([key if key.strip() else "" for key in keys], vectors.tobytes())
    if distribution == "normal":
        assert sum(dim >= 4 for dim in rejected_dims) <= 2


@pytest.mark.parametrize("terminator", [b"", b"\n"])
@pytest.mark.parametrize("dim", [3, 8, 100])
@pytest.mark.parametrize("first_bytes", [b" ", b"a ", b"\n "])
def test_vectors_that_start_with_text_and_a_space_are_not_keys(first_bytes, dim, terminator):
    vectors = np.random.default_rng(dim).normal(0, 0.3, (len(PLAIN_KEYS), dim)).astype("<f4")
    vectors.view(np.uint8)[:, : len(first_bytes)] = list(first_bytes)
    assert parse_binary(serialize_binary(PLAIN_KEYS, vectors, terminator)) == (PLAIN_KEYS, vectors.tobytes())


def test_ambiguous_record_error_names_both_keys():
    vectors = np.frombuffer(b" ab>" + b"xyz>", "<f4").reshape(2, 1)  # or "cat " with b"ab>A", and then "pple"
    with pytest.raises(FormatError, match=r"vector 1: the word could be 'cat' or 'cat '.*binary=False"):
        parse_binary(serialize_binary(["cat", "Apple"], vectors))


def test_phrases_across_chunk_boundaries(monkeypatch):
    monkeypatch.setattr(word2vec, "SAMPLE_BYTES", 4_099)
    keys = [f"дом {row}" if row % 3 else f"w{row}" for row in range(3_000)]
    vectors = np.random.default_rng(0).normal(0, 0.3, (len(keys), 25)).astype("<f4")
    assert parse_binary(serialize_binary(keys, vectors)) == (keys, vectors.tobytes())


@pytest.mark.parametrize("scale", [1e-7, 1e-4, 1e3])
def test_rows_of_another_magnitude_are_not_ambiguous(scale):
    vectors = np.random.default_rng(0).normal(0, 0.3, (2_000, 50)).astype("<f4")
    vectors[1_500:] *= scale
    vectors.view(np.uint8)[1_500::10, 0] = ord(" ")
    keys = [f"word{row}" for row in range(len(vectors))]
    assert parse_binary(serialize_binary(keys, vectors)) == (keys, vectors.tobytes())
