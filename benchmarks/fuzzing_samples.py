"""A small valid file for each of Firth's readers, with the commands that read it."""

import gzip
import json
import shutil
import tarfile
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from gensim.models import FastText
from gensim.models.fasttext import save_facebook_model
from safetensors.numpy import save_file

import firth

WORDS = ["she", "he", "her", "his", "cat", "dog", "café", "nurse", "good", "bad", "new_york", "fish"]
LINES = [" ".join(WORDS[start:] + WORDS[:start]) + "." for start in range(len(WORDS))]
_STORES = Path(__file__).parents[1] / "tests" / "stores"
_NEIGHBOURS = "neighbours {ref} {word}"
_DENSE = [_NEIGHBOURS, "neighbours {ref} --text {word},catnips --weighting sif"]
_FILL = "fill {ref} cat,___,dog"
_LANGUAGE = [_FILL, "probability {ref} the,cat,chased,catnips"]
_DOCUMENTS = ["similar {ref} cat,duck", "documents {ref}"]
# Fixture versions, each with the commands that read its arrays after a pull.
_PUSHED = [
    ("format-1-trained", "pets@1", _DENSE),
    ("format-1-imported", "quantised@1", _DENSE),
    ("format-1-debiased", "jobs@2", _DENSE),
    ("format-1-methods", "ppmi@1", [_NEIGHBOURS, "explain {ref} cat dog", "columns {ref} cat"]),
    ("format-1-methods", "brown@1", ["cluster {ref} cat", "cluster {ref} dog --bits 1"]),
    ("format-1-methods", "tfidf@1", ["neighbours {ref} cat", *_DOCUMENTS]),
    ("format-1-methods", "lsa@1", ["neighbours {ref} cat", *_DOCUMENTS]),
    ("format-1-methods", "doc2vec@1", _DOCUMENTS),
    ("format-1-methods", "sense2vec@1", ["senses {ref} duck", "neighbours {ref} duck"]),
    ("format-1-methods", "sgns@1", [_FILL, "contexts {ref} cat"]),
    ("format-1-methods", "cbow@1", [_FILL]),
    ("format-1-methods", "ngram@1", _LANGUAGE),
    ("format-1-methods", "nnlm@1", _LANGUAGE),
    ("format-1-methods", "elmo@1", [*_LANGUAGE, "in-context similarity {ref} duck the,duck banks,duck"]),
]


@dataclass(frozen=True)
class FuzzTarget:
    sample: Path
    commands: list[list[str]]  # {file} is the sample's copy, and {store} an empty store


def create_targets(directory: Path) -> dict[str, FuzzTarget]:
    """Write the samples into `directory`, and publish the model `m` in the default store."""
    vectors = np.random.default_rng(0).normal(size=(len(WORDS), 4)).astype(np.float32).round(3)
    model, targets = firth.publish("m", WORDS, vectors), {}

    def add_target(name: str, content: str | bytes | None, *commands: str) -> None:
        if content is not None:
            (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        targets[name] = FuzzTarget(directory / name, [line.split() for line in commands])

    _write_vector_files(directory, model)
    import_command, query_command = "import {file} --name m --store {store}", "neighbours m cat --store {store}"
    for name in ("word2vec.bin", "word2vec.vec", "glove.txt", "table.csv", "fasttext.bin", "a.gz", "a.zip", "a.tar"):
        add_target(name, None, import_command, query_command)
    add_target(
        "words.txt", "\n".join(WORDS), f"import {directory}/matrix.npy --words {{file}} --name m --store {{store}}"
    )
    for name in ("matrix.npy", "matrix.safetensors"):
        add_target(name, None, f"{import_command} --words {directory}/words.txt", query_command)
    import_matrix = f"import {directory}/matrix.npy --name m --store {{store}} --words"
    add_target("vocab.json", json.dumps({word: row for row, word in enumerate(WORDS)}), f"{import_matrix} {{file}}")
    add_target(
        "counts.txt",
        "".join(f"{word} 12\n" for word in WORDS),
        f"{import_matrix} {directory}/words.txt --counts {{file}}",
    )

    pairs = "".join(f"{a}\t{b}\t{len(a) + 0.5}\n" for a, b in zip(WORDS, WORDS[3:], strict=False))
    add_target("pairs.tsv", f"word1\tword2\tscore\n{pairs}", "eval m {file}")
    add_target(
        "analogies.txt", ": family\nshe he her his\ncat dog good bad\n: food\ncafé fish cat dog\n", "eval m {file}"
    )
    add_target(
        "batch.txt",
        'cat\n{"positive": ["cat", ["dog", 2]], "k": 3}\n{"vector": [1, 0, 2, 3]}\n',
        "neighbours m --batch {file}",
    )
    add_target("list.csv", "word,count\nnurse,30\ncat,20\ndog,7\n", "probe rnd m --groups she/he --words @{file}")
    add_target("sets.txt", "female,male\nshe,he\nher,his\n", "probe rnd m --groups @{file} --words nurse,cat")
    add_target(
        "groups.json", '{"f": ["she", "her"], "m": ["he", "his"]}', "probe rnd m --groups @{file} --words nurse,cat"
    )
    add_target("lexicon.tsv", "good\t1.5\nbad\t-2\ncat\t1\ndog\t-1\n", "probe rnsb m --groups she/he --lexicon {file}")
    suite = '[weat.a]\nx = ["cat", "good"]\ny = ["dog", "bad"]\na = ["she"]\nb = ["he"]\n[limits]\nweat = 5.0\n'
    add_target("suite.toml", f'language = "en"\nseed = 1\n{suite}', "bias m --suite {file}")

    phrases_command = "phrases {file} --min-count 2 --store {store}"
    add_target("corpus.txt", "\n".join(LINES), f"{phrases_command} --contexts sentence")
    add_target("corpus.jsonl", "".join(json.dumps({"id": 1, "text": line}) + "\n" for line in LINES), phrases_command)
    add_target("corpus.csv", "id,text\n" + "".join(f'1,"{line}"\n' for line in LINES), phrases_command)
    pq.write_table(pa.table({"text": LINES}), directory / "corpus.parquet")
    add_target("corpus.parquet", None, phrases_command)
    add_target(
        "stop-words.txt",
        "she\nhe\n# a comment\ncafé\n",
        f"phrases {directory}/corpus.txt --store {{store}} --stop-words {{file}}",
    )
    config = f'name = "m"\ncorpus = ["{directory}/corpus.txt"]\nalgo = "sgns"\nmin-count = 2\nseed = 3\nlr = 0.02\n'
    add_target(
        "config.toml", config, "train --config {file} --store {store} --dim 8 --epochs 1 --threads 1 --device cpu"
    )

    _add_collection_targets(directory, model, add_target)

    stores = shutil.copytree(_STORES, directory / "stores")  # A push writes to its source store.
    for name, ref, queries in _PUSHED:
        word, stem = firth.open(ref, stores / name).words[0], ref.partition("@")[0]
        firth.push(directory / f"pushed-{stem}", ref, store=stores / name)
        lines = [f"pull {{file}} {ref}", *(query.format(ref=ref, word=word) for query in queries), f"show {ref}"]
        add_target(f"pushed-{stem}", None, *(f"{line} --store {{store}}" for line in lines))
    return targets


def _add_collection_targets(directory: Path, model: firth.Model, add_target: Callable[..., None]) -> None:
    records = [{"id": row, "text": line, "n": row, "tags": WORDS[:2], "v": [1, row]} for row, line in enumerate(LINES)]
    index = "index {file} --name c --vector-field v --field n --field tags --store {store}"
    search = "search c cat --mode lexical --store {store}"
    add_target("records.jsonl", "".join(json.dumps(record) + "\n" for record in records), index, search)
    rows = (",".join(f'"{value}"' for value in record.values()) + "\n" for record in records)
    add_target("records.csv", "id,text,n,tags,v\n" + "".join(rows), index, search)

    # Two segments, with a deleted row and a record of several passages.
    records = [records[row % len(LINES)] | {"id": row} for row in range(1_010)]
    records[0]["text"] = " ".join(LINES * 5)
    firth.index(records, "c", model=model, field=["n", "tags"], store=directory / "collection")
    firth.index([records[1] | {"n": -1}], parent="c", store=directory / "collection")
    firth.push(directory / "pushed-collection", "c@2", store=directory / "collection")
    (directory / "ids.txt").write_text("2\n3\n007\n")
    commands = [
        "pull {file} c@2",
        'search c cat,dog --filter {{"n":{{"$lt":5}},"tags":"she"}}',
        "documents c",
        "show c",
        f"index {directory}/records.jsonl --from c --compact",
    ]
    add_target("pushed-collection", None, *(f"{line} --store {{store}}" for line in commands))
    add_target("ids.txt", None, f"index --from c@2 --name d --delete {{file}} --store {directory}/collection")


def _write_vector_files(directory: Path, model: firth.Model) -> None:
    for name, kind in (("word2vec.bin", "word2vec-bin"), ("word2vec.vec", "word2vec-text"), ("glove.txt", "glove")):
        model.export(directory / name, kind)
    text = (directory / "glove.txt").read_bytes()
    (directory / "table.csv").write_bytes(b"word,a,b,c,d\n" + text.replace(b" ", b","))
    (directory / "a.gz").write_bytes(gzip.compress(text, mtime=0))
    with zipfile.ZipFile(directory / "a.zip", "w") as archive:
        archive.writestr(zipfile.ZipInfo("glove.txt"), text, zipfile.ZIP_DEFLATED)
    with tarfile.open(directory / "a.tar", "w") as archive, (directory / "glove.txt").open("rb") as file:
        (member := tarfile.TarInfo("glove.txt")).size = len(text)
        archive.addfile(member, file)
    np.save(directory / "matrix.npy", model.vectors)
    save_file({"embeddings": np.array(model.vectors)}, directory / "matrix.safetensors")
    subwords = FastText([line.split() for line in LINES], vector_size=4, min_count=1, bucket=20, workers=1)
    save_facebook_model(subwords, str(directory / "fasttext.bin"))
