"""Exported files round-trip through Firth and through each format's reference library."""

import numpy as np
import pytest
from safetensors.numpy import load_file

import firth
from firth.export.exporter import EXPORT_FORMATS


@pytest.mark.parametrize("format", EXPORT_FORMATS)
def test_unusual_words_round_trip_in_every_format(tmp_path, format):
    words = ["1999", "km/h", "null", "NaN", '"', "=1+1", "<b>x</b>", "Apple", "apple", "a\u2009b", ",", "#"]
    model = firth.publish("m", words, np.random.default_rng(0).normal(size=(len(words), 5)))
    model.export(tmp_path / "v.gz", format)
    reimported = firth.open(firth.import_vectors(tmp_path / "v.gz", "reimported").model)
    assert reimported.words == words
    assert reimported.vectors.tobytes() == model.vectors.tobytes()


def test_reference_libraries_read_exported_matrices(royal_model, tmp_path):
    for name, read, words in [
        ("a.npy", np.load, "a.words.txt"),
        ("b.safetensors", lambda path: load_file(path)["embeddings"], "b.words.txt"),
        ("c.tsv", lambda path: np.loadtxt(path, delimiter="\t"), "c.metadata.tsv"),
    ]:
        assert royal_model.export(tmp_path / name).word_list == str(tmp_path / words)
        assert np.array_equal(read(tmp_path / name), royal_model.vectors)
        assert (tmp_path / words).read_text().splitlines() == royal_model.words


def test_unrelated_file_at_word_list_path_is_not_replaced(royal_model, tmp_path):
    (tmp_path / "v.words.txt").write_text("my list\n")
    with pytest.raises(firth.InputError, match="`force=True`"):
        royal_model.export(tmp_path / "v.npy")
    assert [path.read_text() for path in tmp_path.glob("v.*")] == ["my list\n"]
