"""Files written by other tools, compared with what those tools read from them."""

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.models.fasttext import load_facebook_vectors

import firth
from tests.support.helpers import get_shared_path


def import_shared_file(name, **options):
    return firth.open(firth.import_vectors(get_shared_path(name), "m", **options).model)


@pytest.mark.parametrize(
    ("name", "extra_words"),
    [
        *((name, []) for name in ("clean.vec", "windows.vec", "tabs.tsv", "no-newlines.bin", "duplicate.vec")),
        ("spaced-tokens.txt", [". . .", "route 66"]),
        ("odd-blanks.txt", ["\xa0", "\x85", "a\u2009b"]),
        ("awkward-words.txt", ["km/h", "null", "NaN", '"', "=1+1", "<b>x</b>", "1999"]),
        ("zero-row.txt", ["<pad>"]),
        ("cut-character.bin", ["caf\ufffd"]),
    ],
)
def test_valid_edge_case_files_are_imported(name, extra_words):
    model = import_shared_file(f"cases/{name}")
    assert sorted(model.words) == sorted(["cat", "dog", "fish", *extra_words])
    assert [model.vector(word).vector for word in ("cat", "dog", "fish")] == [[1, 0, 0], [0.5, 0.5, 0], [0, 0, 2]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cases/short-count.vec", "declares 4 .* has 3"),
        ("cases/cut-file.bin", "declares 3 .* has 2"),
        ("cases/short-row.vec", "line 3.*'dog'"),
        ("cases/nan.txt", "line 4.*'bird'"),
        ("cases/lfs-pointer.bin", "not a vector file"),
        ("data/formats/gensim/pretrained.vec", "declares 3 .* has 1"),
        ("data/formats/gensim/toy-data.txt", "not a vector file"),
        ("data/formats/gensim/crime-and-punishment.txt", "not a vector file"),
        ("data/formats/gensim/fb-ngrams.txt", "line "),
        ("data/formats/gensim/w2v_keyedvectors_load_test.vocab", "`counts`"),
        ("data/formats/allennlp/multi-file-archive.zip", "`member`"),
        ("data/formats/allennlp/multi-file-archive.tar.gz", "`member`"),
    ],
)
def test_invalid_files_are_rejected(name, message):
    with pytest.raises(firth.InputError, match=message):
        import_shared_file(name)


@pytest.mark.parametrize(
    ("name", "load_options"),
    [
        *((f"allennlp/fake_embeddings.5d.txt{suffix}", {"no_header": True}) for suffix in ("", ".gz", ".bz2", ".xz")),
        *((name, {"no_header": True}) for name in ("allennlp/glove.6B.100d.sample.txt.gz", "gensim/test_glove.txt")),
        *((f"finalfusion/{name}", {"no_header": True}) for name in ("similarity.nodims", "utf8-incomplete.txt")),
        *((f"finalfusion/{name}.bin", {"binary": True}) for name in ("analogy", "similarity", "utf8-incomplete")),
        *((f"gensim/{name}.bin", {"binary": True}) for name in ("euclidean_vectors", "high_precision.kv")),
        *((f"gensim/{name}", {}) for name in ("high_precision.kv.txt", "word2vec_pre_kv_c", "lee_fasttext.vec")),
        *(
            (f"gensim/{name}", {})
            for name in ("pang_lee_polarity_fasttext.vec", "w2v_keyedvectors_load_test.modeldata")
        ),
        ("gensim/EN.1-10.cbow1_wind5_hs0_neg10_size300_smpl1e-05.txt", {}),
        ("weat_w2v_googlenews.txt", {}),
    ],
)
def test_word2vec_and_glove_files_match_gensim(name, load_options):
    path = get_shared_path(f"data/formats/{name}")
    model = import_shared_file(path)
    oracle = KeyedVectors.load_word2vec_format(str(path), unicode_errors="surrogateescape", **load_options)
    assert [word.strip("\ufffd") for word in model.words] == [
        word.encode(errors="surrogateescape").decode(errors="replace").strip("\ufffd") for word in oracle.index_to_key
    ]
    assert np.array_equal(model.vectors, oracle.vectors)


@pytest.mark.parametrize(
    "name",
    [
        *("gensim/lee_fasttext", "gensim/lee_fasttext_new", "gensim/crime-and-punishment", "gensim/toy-model"),
        *("gensim/toy-model-pretrained", "gensim/non_ascii_fasttext", "finalfusion/fasttext"),
    ],
)
def test_fasttext_models_match_gensim(name):
    path = get_shared_path(f"data/formats/{name}.bin")
    model, oracle = import_shared_file(path), load_facebook_vectors(str(path))
    assert model.words == [word for word in oracle.index_to_key if word]
    words = [word for word in model.words if word != "</s>"]  # gensim gives it n-grams; fastText does not.
    assert [model.vector(word).vector for word in words] == pytest.approx(oracle[words], abs=1e-5)
    for word in ("unheardof", "небывалый", "x日本🙂"):
        assert model.vector(word).vector == pytest.approx(oracle[word].tolist(), abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["crime-and-punishment", "toy-model", "pang_lee_polarity_fasttext"])
def test_fasttext_model_matches_its_vec_file(name):
    model, vec_model = (import_shared_file(f"data/formats/gensim/{name}.{suffix}") for suffix in ("bin", "vec"))
    assert model.words == vec_model.words
    assert model.vectors == pytest.approx(vec_model.vectors, rel=1e-4, abs=1e-6)


def test_fasttext_model_in_legacy_encoding():
    assert "který" in import_shared_file("data/formats/gensim/cp852_fasttext.bin", encoding="cp852").words
