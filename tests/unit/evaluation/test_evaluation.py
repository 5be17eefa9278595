"""Evaluation files and scores, compared with SciPy and gensim."""

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import spearmanr

import firth
from firth.evaluation import scoring
from firth.evaluation.datasets import AnalogyDataset, SimilarityDataset, read_dataset
from firth.utils.statistics import compute_spearman
from tests.support.helpers import get_shared_path
from tests.support.input_files import write_file as write_file


def test_zero_coverage_gives_null_score(royal_model, write_file):
    response = royal_model.evaluate(write_file("p q 1\nr s 2\n", "p.txt"), write_file("p q r s\n", "a.txt"))
    assert [result.score for result in response.results] == [None, None]
    assert response.mean is None


@pytest.mark.parametrize(
    "text",
    [
        "cat dog 7.5\nsun moon 3\nup down 0.25",
        "\ufeffcat\tdog\t7.5\r\n\r\nsun\tmoon\t3\r\nup\tdown\t.25\r\n",
        "# comment\nWord 1,Word 2,Human (mean)\ncat, dog, 7.5\n,,\nsun,moon,3\nup,down,0.25\n",
        'My ratings;;\n\n"cat";"dog";"7,5"\nsun;moon;3\nup;down;0,25\n',
        "word1\tword2\tPOS\tSimLex\tconc\ncat\tdog\tN\t7.5\t1\nsun\tmoon\tN\t3\t2\nup\tdown\tA\t0.25\t3\n",
        "Three word title\nw1 w2 score\ncat dog 7.5\nsun moon 3\nup down 0.25",
        "left,right,,fold,score\ncat,dog,,1,7.5\nsun,moon,,1,3\nup,down,,2,0.25\n",
        ",0,1,2\n0,cat,dog,7.5\n1,sun,moon,3\n2,up,down,0.25\n",
        ",word1,word2,similarity\n0,cat,dog,7.5\n1,sun,moon,3\n2,up,down,0.25\n",
    ],
)
def test_similarity_file_layouts_are_equivalent(write_file, text):
    assert read_dataset(write_file(text)) == SimilarityDataset(
        [["cat", "dog"], ["sun", "moon"], ["up", "down"]], [7.5, 3, 0.25]
    )


@pytest.mark.parametrize(
    "text",
    [
        "go went see saw\nbe was do did\n",
        "\ufeffgo\twent\tsee\tsaw\r\n\r\nbe\twas\tdo\tdid",
        "Verbs\nword1,word2,word3,target\ngo,went,see,saw\nbe,was,do,did\n",
        "Four words of title\n: \ngo went see saw\nbe was do did\n",
    ],
)
def test_analogy_file_layouts_are_equivalent(write_file, text):
    assert read_dataset(write_file(text)) == AnalogyDataset(
        [["go", "went", "see", "saw"], ["be", "was", "do", "did"]], ["", ""]
    )


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("", "no data"),
        ("cat dog\nsun moon\n", "lines like"),
        ("1 0.5 0.2\n0.5 1 0.1\n0.2 0.1 1\n", "lines like"),
        ("cat,dog,7,5\nsun,moon,3,0\n", "decimal comma"),
        ("cat\tdog\tN/A\nsun\tmoon\t3\nup\tdown\t1\n", "line 1"),
        ("cat dog 7.5\nsun\tmoon\t3\nup\tdown\t1\n", "line 1"),
        ("w1,w2,score\ncat,dog,high\nsun,moon,3\nup,down,1\nin,out,2\n", "line 2"),
        ("cat dog 1\nsun moon high\nup down 2\n", "line 2"),
        ("cat dog 1\nsun moon nan\nup down 2\n", "line 2"),
        ("p q r s\ne f g\nh i j k\n", "line 2"),
        ("café tea 1\n".encode("cp1252"), "Save it as UTF-8"),
        ("cat dog 1\n".encode("utf-16-le"), "Save it as UTF-8"),
    ],
)
def test_invalid_dataset_error_names_cause(write_file, text, phrase):
    with pytest.raises(firth.InputError, match=phrase):
        read_dataset(write_file(text))


@given(st.text('ab1.,;\t \n":#-'))
def test_arbitrary_text_is_parsed_or_raises_input_error(tmp_path_factory, text):
    (path := tmp_path_factory.getbasetemp() / "fuzz.txt").write_text(text)
    try:
        dataset = read_dataset(path)
    except firth.InputError:
        return
    assert {len(item) for item in getattr(dataset, "pairs", None) or dataset.questions} in ({2}, {4})


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=20))
def test_spearman_matches_scipy(points):
    first, second = np.array(points, float).reshape(-1, 2).T
    is_defined = len(set(first)) > 1 and len(set(second)) > 1
    assert compute_spearman(first, second) == (pytest.approx(spearmanr(first, second)[0]) if is_defined else None)


@pytest.mark.parametrize("max_batch_cosines", [1 << 25, 20_000])
def test_analogy_accuracy_matches_gensim(noise_model, write_file, monkeypatch, max_batch_cosines):
    monkeypatch.setattr(scoring, "_MAX_BATCH_COSINES", max_batch_cosines)
    oracle = KeyedVectors(noise_model.dim)
    oracle.add_vectors(noise_model.words, noise_model.vectors)
    lines = [": all"]
    for rows in np.random.default_rng(0).permutation(1200)[:600].reshape(-1, 3):
        a, b, c = (f"w{row}" for row in rows)
        d, _ = oracle.most_similar([b, c], [a])[rows[0] % 2]  # About half of the expected answers are wrong.
        lines.append(f"{a} {b} {c} {d}")
    path = write_file("\n".join(lines))
    accuracy, sections = oracle.evaluate_word_analogies(str(path), restrict_vocab=1000)
    result = noise_model.evaluate(path, top=1000).results[0]
    assert 0 < accuracy < 1
    assert result.score == pytest.approx(100 * accuracy)
    assert result.covered == len(sections[-1]["correct"] + sections[-1]["incorrect"])


@pytest.mark.parametrize(
    ("name", "item_count"),
    [("questions-words.txt", 19_544), ("msr.txt", 8000), ("simlex999.txt", 999), ("es/semeval17-es.test.txt", 500)],
)
def test_published_datasets_are_read_completely(royal_model, name, item_count):
    assert royal_model.evaluate(get_shared_path(f"data/eval/{name}")).results[0].total == item_count
