"""Importing static text models. model2vec is the oracle."""

import json
import shutil

import huggingface_hub
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from safetensors.numpy import load_file, save_file

import firth
from firth.core.text_encoding import encode_texts
from tests.support.static_models import (
    SPECIAL_TOKENS,
    TOKENIZER_KINDS,
    WORDS,
    download_potion,
    save_static_model,
    update_json,
)

TEXTS = [
    "The king and the queen sat on a mat.",
    "dishwasher",
    "Paris, paris, PARIS and a café",
    "the 😀 cat's [SEP] kingdom",
    "king " * 600 + "queen " * 600,
    "",
    " ",
]


def import_model(source, **options):
    return firth.open(firth.import_vectors(source, "m", **options).model)


def encode(model, texts):
    return encode_texts(model.embeddings, texts).vectors


def normalize_rows(vectors):
    vectors = vectors.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)


def convert_to_sentence_transformers(directory, modules=("StaticEmbedding",), subdirectory="0_StaticEmbedding"):
    vectors = load_file(directory / "model.safetensors")["embeddings"]
    tokenizer = json.loads((directory / "tokenizer.json").read_text()) | {"truncation": None}
    shutil.rmtree(directory)
    (directory / subdirectory).mkdir(parents=True)
    save_file({"embedding.weight": vectors}, directory / subdirectory / "model.safetensors")
    (directory / subdirectory / "tokenizer.json").write_text(json.dumps(tokenizer))
    (directory / "config_sentence_transformers.json").write_text('{"prompts": {}, "default_prompt_name": null}')
    entries = [{"path": subdirectory, "type": f"sentence_transformers.models.{name}"} for name in modules]
    (directory / "modules.json").write_text(json.dumps(entries))


@pytest.mark.parametrize(
    "options",
    [
        *({"kind": kind} for kind in TOKENIZER_KINDS),
        {"weights": True},
        {"mapping": True, "weights": True, "kind": "unigram"},
        {"dtype": "float16"},
        {"dtype": "float64"},
        {"dtype": "int8", "weights": True},
        {"normalize": False},
        {"normalize": False, "dtype": "float16"},
        {"max_length": 3},
        {"max_length": None},
    ],
    ids=str,
)
def test_word_and_text_vectors_equal_model2vec(tmp_path, options):
    reference = save_static_model(tmp_path / "model", **options)
    model = import_model(tmp_path / "model")
    expected = reference.encode(TEXTS)
    assert expected[:5].any(axis=1).sum() >= 4
    np.testing.assert_allclose(
        encode(model, TEXTS), expected if reference.normalize else normalize_rows(expected), rtol=0, atol=1e-6
    )
    np.testing.assert_allclose(model.text_vector(TEXTS[0]).vector, expected[0], rtol=0, atol=1e-6)
    np.testing.assert_allclose(model.vectors, reference.encode(model.words), rtol=0, atol=1e-6)


@pytest.mark.parametrize("kind", TOKENIZER_KINDS)
def test_any_word_gets_its_real_vector_or_is_unknown(tmp_path, kind):
    reference = save_static_model(tmp_path / "model", kind, weights=True)
    model = import_model(tmp_path / "model")
    parts = st.sampled_from([*WORDS, "King", "THE", "cafe", "e\u0301", "er", "##er", "'s", "_", " ", "😀", "[CLS]"])

    @given(st.lists(parts, min_size=1, max_size=3).map("".join))
    def check_word(word):
        if (expected := reference.encode(word)).any():
            np.testing.assert_allclose(model.vector(word).vector, expected, rtol=0, atol=1e-6)
        else:
            with pytest.raises(firth.UnknownWordError):
                model.vector(word)

    check_word()


@pytest.mark.parametrize("kind", TOKENIZER_KINDS)
def test_only_whole_words_are_neighbours(tmp_path, kind):
    save_static_model(tmp_path / "model", kind)
    model = import_model(tmp_path / "model")
    neighbours = {hit.word for hit in model.neighbours("king", k=1000).results}
    assert {"queen", "paris", "the"} <= neighbours
    assert ("café" in neighbours) == ("Paris" in neighbours) == (kind != "wordpiece")
    assert not neighbours & {*SPECIAL_TOKENS, "[unused0]", "er", "ing", "king"}
    assert not [word for word in neighbours if word.startswith(("##", "▁", "Ġ", " "))]


def test_responses_report_spellings_composed_words_and_unknown_words(tmp_path):
    reference = save_static_model(tmp_path / "model")
    model = import_model(tmp_path / "model")
    response = model.similarity("King", "dishwasher")
    assert (response.spellings, response.from_subwords) == ({"King": "king"}, ["dishwasher"])
    response = model.text_vector("the dishwasher 😀")
    assert (response.tokens, response.unknown) == (4, ["😀"])  # the dish ##wash ##er
    expected = model.neighbours(vector=reference.encode("the dishwasher, washing"), k=3).results
    assert model.neighbours(text="the dishwasher, washing", k=3).results == expected
    with pytest.raises(firth.UnknownTextError, match="😀"):
        model.text_vector("😀")
    with pytest.raises(firth.InputError, match="own token weights"):
        model.text_vector("the king", weighting="sif")


def test_table_is_shared_with_the_mapped_file(tmp_path):
    save_static_model(tmp_path / "model", dtype="float16")
    encoder = import_model(tmp_path / "model").embeddings.algorithm.encoder
    assert np.shares_memory(encoder._model.embeddings, encoder.table.vectors)
    assert not encoder.table.vectors.flags.owndata


def test_every_way_to_name_a_model_gives_one_digest(tmp_path, monkeypatch):
    directory = tmp_path / "0123abcd"
    save_static_model(directory)
    requests = []

    def snapshot_download(repository, revision, allow_patterns):
        requests.append((repository, revision, "model.safetensors" in allow_patterns))
        return str(directory)

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    models = [import_model(source) for source in (directory, directory / "model.safetensors", "hf://lab/tiny@v1")]
    for name in ("config.json", "modules.json", "tokenizer.json"):
        (directory / name).write_bytes(b"\xef\xbb\xbf" + (directory / name).read_bytes())
    models.append(import_model(f"{directory}/"))
    assert len({model.version.manifest.digest for model in models}) == 1
    assert requests == [("lab/tiny", "v1", False), ("lab/tiny", "0123abcd", True)]
    options = models[2].version.manifest.provenance.options
    assert options == {"format": "model2vec", "repository": "lab/tiny", "revision": "0123abcd"}


@pytest.mark.parametrize("subdirectory", ["0_StaticEmbedding", ""])
@pytest.mark.parametrize("normalize", [False, True])
def test_sentence_transformers_model_has_its_own_normalisation_and_no_truncation(tmp_path, subdirectory, normalize):
    reference = save_static_model(tmp_path / "model")
    modules = ["StaticEmbedding", "Normalize"] if normalize else ["StaticEmbedding"]
    convert_to_sentence_transformers(tmp_path / "model", modules, subdirectory)
    expected = reference.encode(TEXTS[4], max_length=None, normalize=normalize)
    for source in (tmp_path / "model", tmp_path / "model" / subdirectory / "model.safetensors"):
        np.testing.assert_allclose(import_model(source).text_vector(TEXTS[4]).vector, expected, rtol=0, atol=1e-6)


def edit_tensors(**edits):
    def edit_directory(directory):
        tensors = load_file(directory / "model.safetensors")
        save_file(
            tensors | {name: edit(tensors["embeddings"]) for name, edit in edits.items()},
            directory / "model.safetensors",
        )

    return edit_directory


def write_file(name, content):
    return lambda directory: (directory / name).write_bytes(content)


def truncate_file(name):
    return lambda directory: (directory / name).write_bytes((directory / name).read_bytes()[:-40])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (write_file("config.json", b'{"architectures": ["BertModel"]}'), r"(?s)a transformer.*model2vec\.distill"),
        (write_file("modules.json", b'[{"type": "sentence_transformers.models.Transformer"}]'), "a transformer"),
        (lambda path: convert_to_sentence_transformers(path, ["StaticEmbedding", "Dense"]), "StaticEmbedding, Dense"),
        (write_file("modules.json", b'[{"type": "StaticEmbedding", "path": "../x"}]'), "name of a subdirectory"),
        (
            write_file("config_sentence_transformers.json", b'{"prompts": {"q": "x"}, "default_prompt_name": "q"}'),
            "default prompt",
        ),
        (lambda path: (path / "tokenizer.json").unlink(), "found no tokenizer.json"),
        (lambda path: update_json(path / "config.json", max_length=0), "positive or null max_length"),
        (
            lambda path: update_json(
                path / "tokenizer.json", normalizer={"type": "Precompiled", "precompiled_charsmap": "AAAA"}
            ),
            "precompiled_charsmap",
        ),
        (truncate_file("config.json"), "config.json is not valid JSON"),
        (truncate_file("tokenizer.json"), "tokenizer"),
        (truncate_file("model.safetensors"), "ends inside the tensor embeddings"),
        (write_file("model.safetensors", b"version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (write_file("model.safetensors", b""), "not a safetensors file"),
        (edit_tensors(embeddings=lambda table: table[:-1]), "rows, but the tokenizer has"),
        (edit_tensors(embeddings=lambda table: table * np.nan), "NaN"),
        (edit_tensors(embeddings=lambda table: table * 1e20), "too large"),
        (edit_tensors(embeddings=lambda table: table * 0), "all zeros"),
        (edit_tensors(weights=lambda table: table), "one number per token"),
        (edit_tensors(mapping=lambda table: np.full(len(table), -1)), "not valid"),
        (edit_tensors(mapping=lambda table: np.full(len(table), len(table))), "out of range"),
    ],
)
def test_invalid_model_is_refused_and_nothing_is_stored(tmp_path, damage, message):
    save_static_model(tmp_path / "model")
    damage(tmp_path / "model")
    with pytest.raises(firth.InputError, match=message):
        firth.import_vectors(tmp_path / "model", "m")
    assert not firth.models().data


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("hf://potion", "expected hf://OWNER/NAME"),
        ("lab/potion-8M", "name it hf://lab/potion-8M"),
        ("https://huggingface.co/lab/potion-8M/tree/main", "name it hf://lab/potion-8M"),
    ],
)
def test_mistyped_hub_name_gets_the_right_form(source, message):
    with pytest.raises(firth.InputError, match=message):
        firth.import_vectors(source, "m")


def test_tokenizer_without_an_unknown_token_rejects_only_other_characters(tmp_path):
    reference = save_static_model(tmp_path / "model", "unigram")
    path = tmp_path / "model" / "tokenizer.json"
    update_json(path, model=json.loads(path.read_text())["model"] | {"unk_id": None})
    model = import_model(tmp_path / "model")
    np.testing.assert_allclose(model.encode(["the king"]), reference.encode(["the king"]), rtol=0, atol=1e-6)
    for query in (model.encode, model.text_vector, model.vector):
        with pytest.raises(firth.InputError, match="without an unknown token"):
            query("😀")


def test_word_vector_options_are_refused(tmp_path):
    save_static_model(tmp_path / "model")
    with pytest.raises(firth.InputError, match="Omit `limit`, `language`"):
        firth.import_vectors(tmp_path / "model", "m", limit=5, language="tr")


@pytest.mark.parametrize("kind", ["wordpiece", "byte-level-bpe", "unigram"])
def test_piece_table_is_refused_as_word_vectors(tmp_path, kind):
    reference = save_static_model(tmp_path / "model", kind)
    np.save(tmp_path / "model" / "table.npy", reference.embedding)
    (tmp_path / "tokens.txt").write_text("\n".join(reference.tokens))
    (tmp_path / "table.vec").write_text("".join(f"{token} 0.5 {row}.5\n" for row, token in enumerate(reference.tokens)))
    for source, options in [
        ("model/table.npy", {}),
        ("model/model.safetensors", {"tensor": "embeddings"}),
        ("model/model.safetensors", {"words": tmp_path / "tokens.txt", "limit": 5}),
        ("table.vec", {}),
    ]:
        with pytest.raises(firth.InputError, match=r"word pieces.*Import the directory"):
            firth.import_vectors(tmp_path / source, "m", **options)


def test_words_that_resemble_pieces_are_imported(tmp_path):
    words = ["##th", "##s", "Ġenna", "Ġesù", *(f"word{index}" for index in range(100))]
    firth.publish("words", words, np.random.default_rng(0).normal(size=(len(words), 4))).export(
        tmp_path / "model.safetensors"
    )
    (tmp_path / "config.json").write_text('{"model_type": "unrelated"}')
    assert import_model(tmp_path / "model.safetensors").words == words


@pytest.mark.slow
def test_potion_equals_model2vec():
    from model2vec import StaticModel

    reference = StaticModel.from_pretrained(download_potion())
    model = import_model("hf://minishlab/potion-base-8M")
    np.testing.assert_allclose(encode(model, TEXTS), reference.encode(TEXTS), rtol=0, atol=1e-6)
    assert model.neighbours("dishwasher", k=1).results[0].word == "dish"
    assert len(model.version.manifest.provenance.options["revision"]) == 40
