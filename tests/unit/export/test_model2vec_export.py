"""Exports in model2vec's format, with model2vec as the oracle."""

import numpy as np
import pytest
from model2vec import StaticModel

import firth
from firth.text.tokenizer import Tokenizer
from tests.support.paths import FIXTURE_STORES
from tests.support.static_models import WORDS, save_static_model

TEXTS = ["The dishwasher is in the kingdom.", "she is a ☃ doctor", "cat " * 20 + "dog " * 20, "☃"]
VARIANTS = {
    "plain": {},
    "int8": {"dtype": "int8", "dim": 7, "weights": True, "mapping": True, "max_length": 9},
    "float16": {"dtype": "float16", "kind": "unigram", "max_length": None},
    "not normalised": {"kind": "byte-level-bpe", "normalize": False},
}


@pytest.fixture
def import_model(tmp_path):
    def save_and_import(**options):
        save_static_model(tmp_path / "source", **options)
        return firth.open(firth.import_vectors(tmp_path / "source", "text").model)

    return save_and_import


def assert_export_matches(model, directory, texts=TEXTS):
    model.export(directory, "model2vec")
    actual = StaticModel.from_pretrained(directory).encode(texts, normalize=True)
    np.testing.assert_allclose(actual, model.encode(texts), atol=1e-5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_import_of_export_has_the_same_digest(import_model, tmp_path, variant):
    model = import_model(**VARIANTS[variant])
    assert_export_matches(model, tmp_path / "exported")
    copy = firth.import_vectors(tmp_path / "exported", "copy")
    assert firth.describe(copy.model).digest == model.version.manifest.digest


@pytest.mark.parametrize("variant", ["int8", "float16"])
def test_derived_versions_replace_an_earlier_export(import_model, tmp_path, variant):
    import_model(**VARIANTS[variant])
    debiased = firth.debias("text", groups=[("she", "he")]).model
    compressed = [firth.compress(debiased, dim=5, precision=precision).model for precision in ("int8", "float16")]
    for ref in (debiased, *compressed):
        assert_export_matches(firth.open(ref), tmp_path / "exported")


def test_files_of_other_tools_are_replaced_only_with_force(run_cli, import_model, tmp_path):
    import_model()
    (directory := tmp_path / "project").mkdir()
    (directory / "config.json").write_text("mine")
    (directory / "README.md").write_text("mine")
    assert "--force" in run_cli("export", "text", directory, "--format", "model2vec").stderr
    assert {path.name: path.read_text() for path in directory.iterdir()} == {"config.json": "mine", "README.md": "mine"}
    assert run_cli("export", "text", directory, "--format", "model2vec", "--force").exit_code == 0
    assert (directory / "README.md").read_text() == "mine"
    assert StaticModel.from_pretrained(directory).dim == 16


def test_invalid_destination_creates_nothing(import_model, tmp_path):
    model = import_model()
    (tmp_path / "file").write_text("mine")
    paths = set(tmp_path.rglob("*"))
    for path in (model.version.directory / "new", model.version.directory, tmp_path / "file", tmp_path / "a/b"):
        with pytest.raises(firth.InputError, match=r"immutable|Cannot create"):
            model.export(path, "model2vec", force=True)
    with pytest.raises(firth.InputError, match='format="model2vec"'):
        model.export(tmp_path)
    assert set(tmp_path.rglob("*")) == paths


def test_word_format_reports_the_lost_tokenizer(run_cli, import_model, tmp_path):
    import_model()
    notes = run_cli("export", "text", tmp_path / "words.bin").stderr
    assert "tokenizer and word pieces are lost" in notes
    assert "--format model2vec" in notes


@pytest.mark.parametrize("name", ["words", "whitespace"])
@pytest.mark.parametrize("is_cased", [False, True])
def test_word_model_keeps_its_pooling_and_case_fallback(tmp_path, name, is_cased):
    words = [*(word for word in WORDS if is_cased or word.islower()), "it's", "it", *map("w{}".format, range(1100))]
    vectors = np.random.default_rng(0).normal(size=(len(words), 8)) * np.arange(len(words))[:, None]
    model = firth.publish("words", words, vectors, tokenizer=Tokenizer(name=name, lowercase=False))
    texts = ["The cat's doctor, the king, is in Paris !", "it's a Café of kingdoms w7", "dog’s w99 w99", "unknown"]
    assert_export_matches(model, tmp_path / "exported", texts)


def test_word_model_without_recorded_pooling_exports_the_mean(tmp_path):
    model = firth.open("pets@1", FIXTURE_STORES / "format-1")
    assert_export_matches(model, tmp_path / "exported", ["A cat, a dog and a café."])


def test_word_model_that_needs_more_than_a_table_is_refused(tmp_path):
    stemmed = firth.publish("stemmed", ["cat"], [[1]], tokenizer=Tokenizer(stem="en"))
    for model in (stemmed, firth.open("subwords", FIXTURE_STORES / "format-1-imported")):
        with pytest.raises(firth.InputError, match="cannot reproduce its text vectors"):
            model.export(tmp_path / "exported", "model2vec")
    assert not (tmp_path / "exported").exists()
