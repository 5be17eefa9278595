"""`firth import` and `firth export`."""

import numpy as np
import pytest
from gensim.models import KeyedVectors

import firth
from tests.support.helpers import parse_json_output
from tests.support.vector_files import PET_ROWS, PET_VECTORS


@pytest.mark.parametrize(
    ("name", "arguments", "load_options"),
    [
        ("v.txt", ["--format", "word2vec-bin"], {"binary": True}),
        ("v.bin", [], {"binary": True}),
        ("v.bin.gz", [], {"binary": True}),
        ("v.vec.bz2", [], {}),
        ("v.txt", ["--format", "glove"], {"no_header": True}),
    ],
)
def test_gensim_reads_export_exactly(run_cli, tmp_path, name, arguments, load_options):
    words = ["café", "中国", "km/h", "NaN", '"', "1999", *(f"w{row}" for row in range(500))]
    # Random bits give values of every magnitude, whose bytes include spaces and newlines.
    vectors = np.nan_to_num(np.frombuffer(np.random.default_rng(0).bytes(len(words) * 28), np.float32)).reshape(-1, 7)
    firth.publish("m", words, vectors)
    assert run_cli("export", "m", tmp_path / name, *arguments).exit_code == 0
    loaded = KeyedVectors.load_word2vec_format(str(tmp_path / name), **load_options)
    assert loaded.index_to_key == words
    assert loaded.vectors.tobytes() == vectors.tobytes()


def test_failed_export_preserves_existing_file(run_cli, tmp_path):
    firth.publish("m", ["fine", "route 66"], [[1], [2]])
    (directory := tmp_path / "out").mkdir()
    (directory / "v.bin").write_text("1 1\noriginal 1\n")
    result = run_cli("export", "m", directory / "v.bin", "--force")
    assert result.exit_code == 1
    assert "'route 66'" in result.stderr
    assert [path.read_text() for path in directory.iterdir()] == ["1 1\noriginal 1\n"]


def test_export_does_not_write_into_the_store(run_cli, royal_model):
    path = royal_model.version.directory / "vectors.npy"
    assert run_cli("export", "royal", path, "--format", "glove", "--force").exit_code == 1
    royal_model.version.verify()


def test_only_previous_export_is_replaced_without_force(run_cli, royal_model, tmp_path):
    (path := tmp_path / "corpus.txt").write_text("my only copy\n")
    path.chmod(0o600)
    assert "--force" in run_cli("export", "royal", path).stderr
    assert path.read_text() == "my only copy\n"
    for arguments in (["--force"], ["--format", "glove"], ["--format", "word2vec-bin"], []):
        assert run_cli("export", "royal", path, *arguments).exit_code == 0
    assert path.read_text()[:14] == "8 3\nman 0.0 1."
    assert path.stat().st_mode & 0o777 == 0o600


def test_unknown_suffix_requires_format(run_cli, royal_model, tmp_path):
    assert "--format" in run_cli("export", "royal", tmp_path / "v.csv").stderr


def test_unfit_word_is_changed_only_on_request(run_cli, tmp_path):
    model = firth.publish("m", ["route 66", "\xa0", "road"], [[1], [2], [3]])
    assert model.export(tmp_path / "v.npy").changed == {}
    with pytest.raises(firth.InputError, match=r"projector cannot represent .*xa0"):
        model.export(tmp_path / "v.tsv")
    for choice, expected in [("skip", "2 1\n\xa0 2.0\n"), ("underscore", "3 1\nroute_66 1.0\n\xa0 2.0\n")]:
        assert "'route 66'" in run_cli("export", "m", tmp_path / "v.txt", "--unfit", choice).stderr
        assert (tmp_path / "v.txt").read_text() == expected + "road 3.0\n"
    with pytest.raises(firth.InputError, match="both be 'a_b'"):
        firth.publish("m", ["a b", "a_b"], [[1], [2]]).export(tmp_path / "v.txt", unfit="underscore")


def test_counts_file_determines_frequency_order(run_cli, tmp_path):
    (tmp_path / "v").write_bytes(PET_ROWS)
    (tmp_path / "c").write_text("fish 70\ncat 20\nbird 5\n")
    result = parse_json_output(run_cli("import", tmp_path / "v", "--name", "m", "--counts", tmp_path / "c", "--json"))
    assert "1 word ('dog')" in result["notes"][0]
    model = firth.open("m")
    page = model.vocabulary()
    entries = [(entry.word, entry.count, entry.row) for entry in page.results]
    assert entries == [("fish", 70, 2), ("cat", 20, 0), ("dog", 0, 1)]
    assert model.words == list(PET_VECTORS)
    assert not page.counts_estimated
    assert [hit.word for hit in model.neighbours("cat", most_frequent=2).results] == ["fish"]
