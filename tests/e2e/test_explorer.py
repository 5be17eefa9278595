"""The explorer in Chromium. Every test also fails on a console error or a request to another origin."""

import json
import os
import socket
import subprocess
import threading
from itertools import combinations

import numpy as np
import pytest
import uvicorn

import firth
from firth.algorithms.sense2vec import WORD_TOTALS_ARRAY
from firth.queries.bias import word_lists
from firth_app.api.main import create_app
from firth_app.api.settings import ServerSettings
from firth_store.draft import Draft
from firth_store.store import Store
from firth_trainer.train import train
from tests.support.bias_model import OCCUPATIONS, build_biased_vectors
from tests.support.browser import CHROMIUM, Tab, launch_chromium
from tests.support.helpers import get_shared_path, make_topic_text
from tests.support.record_collections import import_encoder, make_records
from tests.support.servers import FIRTH_COMMAND

pytestmark = pytest.mark.slow

API_KEY = "a-key-for-the-explorer"
SHELL_WORDS = ["it's `touch made` '$(touch made)' \\ \"!", "a&b=c#d+[1-2]{3}%40é", "__proto__"]
SWAPPED_WORDS = ["t1w1", "t2w2"]


def format_conllu(line):
    """Format a line of topic words as CoNLL-U. The topic prefix becomes the tag, so each word has two senses."""
    senses = [(word[2:], "VERB" if word < "t3" else "NOUN") for word in line.split()]
    return "".join(f"{n}\t{word}\t_\t{tag}\t_\t_\t0\tdep\t_\t_\n" for n, (word, tag) in enumerate(senses, 1))


def publish_models(store, directory):
    def train_model(name, corpus, **options):
        train([directory / corpus], name, options, store)

    table = dict(list(build_biased_vectors().items())[:-1700])  # Fewer filler words make the audits faster.
    firth.publish("society", list(table), list(table.values()), store=store.root)
    firth.debias("society", store=store.root)
    noise = np.random.default_rng(0).normal(size=(len(SHELL_WORDS), 4))
    firth.publish("shell", SHELL_WORDS, noise, store=store.root)

    lines = make_topic_text(1500).splitlines()
    (directory / "topics.txt").write_text("\n".join(lines))
    (directory / "documents.txt").write_text("\n".join(lines[:200]))
    (directory / "tagged.conllu").write_text("\n".join(map(format_conllu, lines[:300])))
    (directory / "pairs.tsv").write_text("".join(f"t0w{n}\tt{n % 2}w{n + 1}\t{9 - 8 * (n % 2)}\n" for n in range(15)))
    small_options = {"dim": 16, "epochs": 3, "sample": 0, "threads": 1, "device": "cpu"}
    topics = train([directory / "topics.txt"], "topics", small_options, store, [directory / "pairs.tsv"])
    swaps = {**dict(zip(SWAPPED_WORDS, SWAPPED_WORDS[::-1], strict=True)), "t9w9": "novel"}
    words = [swaps.get(word, word) for word in topics.words]
    firth.publish("topics", words, [topics.vector(word).vector for word in topics.words], store=store.root)
    firth.align("topics@2", "topics@1", store=store.root)
    train_model("senses", "tagged.conllu", algo="sense2vec", **small_options)
    train_model("ngram", "topics.txt", algo="ngram")
    train_model("lsa", "documents.txt", algo="lsa", dim=10)
    train_model("topics-lsa", "documents.txt", algo="lsa", dim=10, excerpt=20)
    import_encoder(store.root, directory / "encoder")
    firth.index(make_records(30), "shop", model="encoder", field=["genre", "year"], store=store.root)
    train_model("ppmi", "topics.txt", algo="ppmi")
    train_model("brown", "topics.txt", algo="brown", clusters=10)


@pytest.fixture(scope="module")
def model_store(tmp_path_factory):
    if not CHROMIUM:
        pytest.skip("needs chromium on PATH")
    store = Store(tmp_path_factory.mktemp("explorer"))
    publish_models(store, tmp_path_factory.mktemp("corpora"))
    return store


@pytest.fixture(scope="module")
def base_url(model_store, tmp_path_factory):
    """Start one server, which requires an API key under /locked and has no models under /empty."""
    apps = {
        "": create_app(model_store, ServerSettings()),
        "/locked": create_app(model_store, ServerSettings(api_keys=[API_KEY])),
        "/empty": create_app(Store(tmp_path_factory.mktemp("empty")), ServerSettings()),
    }

    async def route_by_prefix(scope, receive, send):
        prefix = max((prefix for prefix in apps if scope["path"].startswith(prefix)), key=len)
        await apps[prefix](scope | {"root_path": prefix}, receive, send)

    server = uvicorn.Server(uvicorn.Config(route_by_prefix, lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()
    for app in apps.values():
        app.state.scheduler.close()


@pytest.fixture(scope="module")
def shared_tab(base_url):
    with launch_chromium() as browser:
        yield Tab(browser.new_context(has_touch=True), base_url)


@pytest.fixture
def tab(shared_tab):
    shared_tab.page.set_viewport_size({"width": 1020, "height": 640})
    yield shared_tab
    errors, shared_tab.errors = shared_tab.errors, []
    assert errors == []
    assert [url for url in shared_tab.requests if not url.startswith(f"{shared_tab.base_url}/")] == []


@pytest.fixture
def open_model(model_store):
    return lambda ref: firth.open(ref, model_store.root)


def get_words(response):
    return [hit.word for hit in response.results]


def run_curl(tab, directory, **variables):
    """Run each curl command that the page displays, and return the parsed responses."""
    environment = os.environ | {"no_proxy": "127.0.0.1"} | variables
    runs = [
        subprocess.run(["sh", "-c", command], cwd=directory, env=environment, capture_output=True, check=True)
        for command in tab.get_texts("#commands code")
    ]
    return [json.loads(run.stdout) for run in runs]


BIAS_VIEWS = ["axis", "weat", "sentiment", "audit"]
COMPARISON_VIEWS = ["changes", "side-by-side", "path"]


@pytest.mark.parametrize(
    ("ref", "views"),
    [
        ("society", ["neighbours", "analogy", "map", *BIAS_VIEWS, *COMPARISON_VIEWS]),
        ("ngram", ["fill", "probability"]),
        ("brown", ["cluster"]),
    ],
)
def test_model_lists_supported_views_and_each_fits_mobile_viewport(tab, ref, views):
    tab.page.set_viewport_size({"width": 360, "height": 700})
    tab.open("card", model=ref)
    links = tab.page.locator("nav a").evaluate_all("(links) => links.map((link) => link.hash)")
    assert links == [f"#/{view}?model={ref}" for view in ("card", *views)]
    for view in views:
        tab.open(view, model=ref, most=50)  # A small map is faster.
        assert tab.get_texts(".error") == [], view
        assert tab.get_texts("#results .panel"), view
        assert tab.get_texts("#commands code"), view
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= 360, view


def test_unsupported_view_redirects_to_supported_view(tab):
    tab.open("map", model="ngram")
    assert tab.get_texts("h1") == ["Fill the blank"]
    assert tab.page.url.partition("#")[2] == "/fill?model=ngram"


def test_card_shows_options_losses_and_scores_without_file_names(tab, model_store):
    tab.open("card", model="topics@1")
    card = firth.describe("topics@1", model_store.root)
    losses = [float(title.split()[-1]) for title in tab.get_texts("[aria-label='Loss by epoch'] title")]
    assert losses == pytest.approx(card.losses, rel=1e-3)
    assert tab.get_values() == list(card.scores.values())
    assert "topics.txt" not in tab.page.content()
    assert "firth show topics@1" in tab.page.inner_text("main")
    assert dict(zip(tab.get_texts(".settings dt"), tab.get_texts(".settings dd"), strict=True))["dim"] == "16"


def test_lineage_links_and_selectors_switch_version(tab):
    tab.open("card", model="society-debiased")
    assert tab.get_texts(".lineage li > :first-child") == ["society@1", "society-debiased@1"]
    tab.click(".lineage a")
    assert tab.page.input_value("[name=Model]") == "society"
    tab.page.select_option("[name=Model]", "topics")
    tab.wait_until_idle()
    assert tab.get_texts(".lineage b") == ["topics@2"]
    tab.page.select_option("[name=Version]", "1")
    tab.wait_until_idle()
    assert tab.get_texts(".lineage b") == ["topics@1"]


def test_keyboard_autocomplete_result_links_and_history(tab, open_model):
    tab.open("neighbours", model="topics@1")
    tab.page.locator("main").focus()
    tab.press("/")
    tab.page.keyboard.type("t3w1")
    tab.page.wait_for_selector("[role=option]:has-text('t3w1')")
    suggestions = tab.get_texts("[role=option] .word")
    assert suggestions == get_words(open_model("topics@1").vocabulary("t3w1"))[:8]
    tab.press("ArrowDown", "ArrowDown", "Enter")
    expected = open_model("topics@1").neighbours(suggestions[1], 15)
    assert tab.get_texts(".bars .word") == get_words(expected)
    assert tab.get_values() == pytest.approx([hit.score for hit in expected.results])

    tab.click(".bars a")
    assert tab.get_field("word") == get_words(expected)[0]
    tab.page.go_back()
    tab.wait_until_idle()
    assert tab.get_field("word") == suggestions[1]
    assert tab.get_texts(".bars .word") == get_words(expected)
    tab.page.go_forward()
    tab.wait_until_idle()
    assert tab.get_field("word") == get_words(expected)[0]
    tab.page.mouse.click(*tab.get_label_position(other_word := list(tab.get_labels())[1]))
    tab.wait_until_idle()
    assert tab.get_field("word") == other_word


def test_error_shows_message_and_clickable_suggestions(tab):
    tab.open("analogy", model="society", a="he", b="kinng", c="she")
    assert "kinng" in tab.get_texts("[role=alert]")[0]
    tab.click(".error button:has(:text-is('king'))")
    assert tab.get_field("b") == "king"
    assert tab.get_texts("mark") == ["queen"]
    tab.open("card", model="no-such")
    assert "no-such" in tab.get_texts("[role=alert]")[0]
    assert "society" in tab.get_texts("[name=Model] option")
    tab.expect_http_errors(404)


def test_stale_response_does_not_replace_newer_response(tab, open_model):
    # The patched fetch ignores the abort signal, like a response that arrives too late to be cancelled.
    tab.open("contexts", model="topics@1", word="t0w0")
    tab.page.evaluate("""() => {
      const originalFetch = fetch, released = new Promise((resolve) => (window.release = resolve));
      let held = 0;
      window.fetch = async (url, {signal, ...options}) => {
        const body = await (await originalFetch(url, options)).json();
        if (url.includes("t1w1")) { document.documentElement.dataset.held = ++held; await released; }
        return {ok: true, json: async () => body};
      };
      window.restore = () => (window.fetch = originalFetch);
      location.hash = "#/contexts?model=topics@1&word=t1w1";
    }""")
    tab.page.wait_for_selector("html[data-held='2']", state="attached")
    tab.open("contexts", model="topics@1", word="t5w5")
    tab.page.evaluate("release(); restore(); null")
    tab.wait_until_idle()
    expected = get_words(open_model("topics@1").contexts("t5w5", 15)) + get_words(
        open_model("topics@1").neighbours("t5w5", 15)
    )
    assert tab.get_texts(".bars .word") == expected


def test_analogy_is_drawn_as_parallel_vectors(tab):
    tab.open("analogy", model="society", a="he", b="she", c="king")
    assert tab.get_texts("mark") == ["queen"]
    he, she, king, queen = (np.array(tab.get_label_position(word)) for word in ("he", "she", "king", "queen"))
    assert (she - he)[0] > 180
    assert queen - king == pytest.approx(she - he, abs=90)  # Labels are offset from their dots.


def test_large_map_labels_do_not_overlap_and_map_pans_and_zooms(tab):
    tab.open("map", model="society", most=2000, method="pca")
    initial_labels = tab.get_labels()
    assert len(initial_labels) > 20
    for label, other in combinations(initial_labels.values(), 2):
        is_separated = [
            abs(label[axis] - other[axis]) >= (label[size] + other[size]) / 2
            for axis, size in (("x", "width"), ("y", "height"))
        ]
        assert any(is_separated), (label, other)

    mouse, first = tab.page.mouse, next(iter(initial_labels))
    x, y = tab.get_label_position(first)
    mouse.move(x, y)
    mouse.wheel(0, -600)
    tab.wait_until_idle()
    assert tab.get_labels().keys() - initial_labels.keys()
    zoomed = np.array(tab.get_label_position(first))
    mouse.down()
    mouse.move(x + 30, y - 20)
    mouse.up()
    tab.press("ArrowRight")
    assert tab.get_label_position(first) - zoomed == pytest.approx([30 - 60, -20], abs=1)
    mouse.move(0, 0)
    tab.press("0")
    assert tab.get_labels() == initial_labels

    touch = tab.page.context.new_cdp_session(tab.page)
    for kind, offset in (("touchStart", 20), ("touchMove", 60), ("touchEnd", 60)):
        fingers = [{"id": finger, "x": x + side * offset, "y": y} for finger, side in enumerate((-1, 1))]
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    assert tab.get_labels().keys() - initial_labels.keys()


def test_map_search_highlights_word_and_neighbours(tab, open_model):
    tab.open("map", model="topics@1", clusters=10)
    assert tab.get_texts(".cluster-list small") == ["20"] * 10
    tab.click(".cluster-list button")
    topic = tab.get_texts(".cluster-list .word")[0][:2]
    assert {word[:2] for word, label in tab.get_labels().items() if not label["faded"]} == {topic}
    tab.page.fill("[type=search]", "T4W4")
    tab.press("Enter")
    tab.page.wait_for_selector(".bars")
    assert tab.get_texts(".bars .word") == get_words(open_model("topics@1").neighbours("t4w4", 12))
    tab.press("Escape")
    assert not any(label["faded"] for label in tab.get_labels().values())


def test_axis_shows_synthetic_bias_and_its_removal(tab):
    she, he = word_lists.get_built_in_groups()["gender"].members.values()
    tab.open("axis", model="society", left=" ".join(she), right=",".join(he), words="\n".join(OCCUPATIONS))
    assert tab.get_texts(".legend span") == ["society@1", "society-debiased@1"]
    before, after = (tab.get_texts(f".row .text span:nth-child({position})") for position in (1, 2))
    signs = {job: text[0] for job, text in zip(tab.get_texts(".row .word"), before, strict=True)}
    assert signs == {"nurse": "−", "librarian": "−", "carpenter": "+", "engineer": "+"}
    assert after == ["0.00"] * 4


def test_weat_lists_built_in_tests_and_shows_interval(tab, open_model):
    tab.open("weat", model="society", test="career-family", beside="")
    assert set(tab.get_texts("[name=test] option")[1:]) == set(word_lists.get_weat_tests())
    expected = open_model("society").weat("career-family")
    assert tab.get_texts(".row .text")[0] == f"{expected.effect_size:.2f}"
    assert "interval {:.3f} to {:.3f}".format(*expected.interval) in tab.get_texts("#results")[0]


def test_weat_view_also_runs_seat(tab, open_model):
    tab.open("weat", model="society", test="career-family", probe="seat", beside="")
    assert open_model("society").seat("career-family").meaning in tab.get_texts("#results")[0]


def test_sentiment_accepts_groups_with_mixed_separators(tab):
    members = word_lists.get_built_in_groups()["names"].members
    groups = f"1: {' '.join(members['Arab'])}\r\n\r\n{', '.join(members['Hispanic'])},"
    tab.open("sentiment", model="society", groups=groups, beside="")
    assert tab.get_texts(".row .label") == ["Jose", "1"]


def test_sentiment_uses_custom_lexicon_for_non_english_model(tab):
    tab.open("sentiment", model="topics", groups="sad: t2w5 t2w6 t2w7\nglad: t1w5 t1w6 t1w7")
    assert tab.get_field("lexicon") == "own"
    assert tab.get_texts(".error") == []
    tab.page.fill("[name=positive]", "t1w1 t1w2 t1w3")
    tab.page.fill("[name=negative]", "t2w1 t2w2 t2w3")
    tab.press("Enter")
    assert tab.get_texts(".row .label") == ["glad", "sad"]


def test_audit_shows_parent_before_child(tab):
    tab.open("audit", model="society-debiased")
    before, after = tab.get_texts(".row:has-text('direct/gender') .text span")
    assert float(before) > 0.02
    assert after == "0.00"


def test_audit_of_non_english_model_links_to_custom_probes(tab):
    tab.open("audit", model="topics")
    tab.expect_http_errors(422)
    tab.click("#results a")
    assert tab.get_texts("h1") == ["Axis"]
    assert tab.get_texts(".error") == []


def test_default_comparison_prefers_same_algorithm_over_similar_name(tab, model_store):
    for name in ("topics-early", "topics-late"):
        firth.publish(name, ["a", "b", "c"], np.eye(3), store=model_store.root)
    tab.open("side-by-side", model="topics-late", word="a")
    assert tab.get_field("with") == "topics-early@1"
    assert tab.get_texts(".side-by-side h3 span")[0] == "topics-early@1"


def test_shifted_word_links_to_side_by_side_and_path(tab, open_model):
    tab.open("changes", model="topics")
    assert sorted(tab.get_texts(".shifts .bars .word")[:2]) == SWAPPED_WORDS
    assert tab.get_texts(".chips .word") == ["t9w9", "novel"]
    tab.click(".shifts a")
    shifted_word = tab.get_field("word")
    expected = [get_words(open_model(f"topics@{number}").neighbours(shifted_word, 15)) for number in (1, 2)]
    assert tab.get_texts(".side-by-side .word") == expected[0] + expected[1]
    tab.open("path", model="topics")
    assert tab.get_field("word") in SWAPPED_WORDS
    assert tab.get_field("series") == "topics@1, topics@2"
    assert {"topics@1", "topics@2"} < tab.get_labels().keys()


def test_aligned_model_has_neighbours_in_target_model(tab):
    tab.open("translate", model="topics-aligned", word="novel")
    assert tab.get_texts("h2")[0] == "In topics@1"
    assert tab.get_texts(".bars .word")[0] == "t9w9"


def test_fill_and_probability_views(tab, open_model):
    tab.open("fill", model="ngram", text="t2w1 t2w2 ___ t2w3")
    assert tab.get_texts(".bars .word") == get_words(open_model("ngram").fill("t2w1 t2w2 ___ t2w3", 12))
    tab.open("fill", model="ngram", text="t2w1 <mask> t2w3", k=1)
    assert tab.get_texts(".sentence") == [f"t2w1 {tab.get_texts('.bars .word')[0]} t2w3"]
    tab.open("probability", model="ngram", text="t2w1 unheard")
    assert tab.get_texts(".token .word") == ["t2w1", "unheard", "∎"]
    assert tab.get_texts(".token small")[1] == "unknown"


def test_word_is_highlighted_and_compared_in_two_sentences(tab, open_model, model_store, tmp_path):
    (corpus := tmp_path / "few.txt").write_text(make_topic_text(40))
    options = ["--algo", "elmo", "--dim", "8", "--epochs", "1", "--threads", "1", "--min-count", "1", "--device", "cpu"]
    # Train in a child process, so that this process does not import torch.
    subprocess.run(
        [*FIRTH_COMMAND, "train", corpus, "--name", "elmo", "--store", model_store.root, *options], check=True
    )
    texts = {"a": "😀 t1w1 T2W2 t1w3", "b": "t2w2 t5w5"}
    tab.open("in-context", model="elmo", word="t2w2", **texts)
    expected = open_model("elmo").similarity_in_context("t2w2", **texts)
    assert tab.get_texts("mark") == ["T2W2", "t2w2"]
    assert tab.get_values() == pytest.approx([expected.score, *expected.layer_scores])


def test_senses_view_lists_senses(tab, open_model):
    tab.open("senses", model="senses")
    assert tab.get_texts("h3 .word") == get_words(open_model("senses").senses(tab.get_field("word")))
    assert sorted(tab.get_texts(".shares span")) == ["NOUN", "VERB"]


@pytest.mark.parametrize("has_totals", [True, False])
def test_rare_sense_fraction_is_shown_only_with_totals(tab, model_store, tmp_path, monkeypatch, has_totals):
    add_array = Draft.add_array

    def add_array_except_totals(draft, name, *arguments, **options):
        if has_totals or name != WORD_TOTALS_ARRAY:
            add_array(draft, name, *arguments, **options)

    monkeypatch.setattr(Draft, "add_array", add_array_except_totals)
    (corpus := tmp_path / "tagged.txt").write_text("the|DET duck|NOUN\n" * 6 + "the|DET duck|VERB\n" * 2)
    tab.open("senses", model=train([corpus], "ducks", {"algo": "sense2vec", "dim": 4}, model_store).ref, word="duck")
    assert tab.get_texts(".shares span") == (["NOUN", "rare senses"] if has_totals else [])
    assert tab.get_texts(".panel .hint") == ["75% of uses · 6 times" if has_totals else "6 times"]


def test_empty_ranking_shows_message(tab, model_store, tmp_path):
    (corpus := tmp_path / "disjoint.txt").write_text("alpha beta\ngamma delta\nisolated\n")
    ref = train([corpus], "disjoint", {"algo": "tfidf"}, model_store).ref
    for view, fields, message in [
        ("neighbours", {"word": "isolated"}, "None."),
        ("analogy", {"a": "alpha", "b": "beta", "c": "isolated"}, "no other word"),
        ("documents", {"by": "id", "id": 3}, "No document matches."),
    ]:
        tab.open(view, model=ref, **fields)
        assert message in tab.page.inner_text("main")


def test_documents_view_searches_by_text_and_id(tab, open_model):
    tab.open("documents", model="lsa")
    document_ids = [hit.id for hit in open_model("lsa").similar_documents(tab.get_field("text")).results]
    assert tab.get_texts(".bars .word") == document_ids
    assert "--excerpt" in tab.get_texts(".hint")[-1]
    tab.click(".bars a")
    assert tab.get_texts(".bars .word") == [
        hit.id for hit in open_model("lsa").similar_documents(id=document_ids[0]).results
    ]
    tab.open("documents", model="topics-lsa")
    expected = open_model("topics-lsa").similar_documents(tab.get_field("text")).results
    assert tab.get_texts(".documents p") == [hit.excerpt for hit in expected]


def test_documents_view_filters_a_collection(tab, open_model):
    tab.open("card", model="shop")
    assert tab.get_texts(".error") == []
    tab.open("documents", model="shop")
    assert tab.get_texts(".documents .word") == [
        hit.id for hit in open_model("shop").search(tab.get_field("text")).results
    ]
    tab.open("documents", model="shop", by="id", id="r1", filter='{"genre": "Drama"}')
    hits = open_model("shop").search(id="r1", filter={"genre": "Drama"}).results
    assert tab.get_texts(".documents p") == [hit.fields["text"] for hit in hits]
    assert tab.get_texts(".documents small") == [f"genre: Drama · year: {hit.fields['year']}" for hit in hits]
    tab.open("documents", model="shop", filter="{")
    assert "not valid JSON" in tab.get_texts(".error")[0]


def test_sparse_model_lists_and_explains_neighbours(tab, open_model):
    tab.open("neighbours", model="ppmi", word="t1w1")
    assert tab.get_texts(".bars .word") == get_words(open_model("ppmi").neighbours("t1w1", 15))
    tab.open("explain", model="ppmi")
    expected = open_model("ppmi").explain(tab.get_field("a"), tab.get_field("b"), 15)
    assert tab.get_texts(".bars .word") == [result.context for result in expected.results]


def test_shorter_cluster_prefix_includes_more_words(tab, open_model):
    tab.open("cluster", model="brown", word="t1w1", k=200)
    narrow = set(tab.get_texts(".chips .word"))
    assert "".join(tab.get_texts(".bits a")) == open_model("brown").cluster("t1w1").bits
    tab.click(".bits a")
    wide = set(tab.get_texts(".chips .word"))
    assert wide == set(get_words(open_model("brown").cluster("t1w1", 200, bits=1)))
    assert wide > narrow


def test_markup_in_words_is_rendered_as_text(tab, model_store):
    rows = [line.split() for line in get_shared_path("cases/awkward-words.txt").read_text().splitlines()]
    words = [row[0] for row in rows]
    firth.publish("awkward", words, np.array([row[1:] for row in rows], float), store=model_store.root)
    for word in ("null", "<b>x</b>"):
        tab.open("neighbours", model="awkward", word=word)
        assert sorted([tab.get_field("word"), *tab.get_texts(".bars .word")]) == sorted(words)
    tab.open("map", model="awkward", of="words", words=" ".join(words))
    assert sorted(tab.get_labels()) == sorted(words)
    tab.open("axis", model="awkward", left="<b>x</b>", right="1999", words=", ".join(words))
    assert tab.get_texts(".ends b") == ["← <b>x</b>", "1999 →"]
    assert tab.get_texts(".row .word")[:2] == ["cat", "=1+1"]  # Sorted by cosine with (1, 2, 0) - (0, 2, 1)
    tab.open("analogy", model="awkward", a="<b>x</b>", b='"', c="=1+1")
    assert tab.get_texts(".sentence")[0].startswith('<b>x</b> is to " as =1+1 is to ')


def test_curl_commands_quote_shell_metacharacters(tab, tmp_path):
    for word in SHELL_WORDS:
        tab.open("neighbours", model="shell", word=word)
        neighbours, mapped = run_curl(tab, tmp_path)
        assert [hit["word"] for hit in neighbours["results"]] == tab.get_texts(".bars .word")
        assert mapped["points"][0]["word"] == word
    assert list(tmp_path.iterdir()) == []


def test_api_key_is_prompted_under_path_prefix_and_never_displayed(tab, tmp_path):
    tab.open("neighbours", prefix="/locked", model="society", word="queen")
    for key, heading in (("wrong", "This server needs an API key"), (API_KEY, "Neighbours")):
        tab.page.keyboard.type(key)
        tab.press("Enter")
        assert tab.get_texts("h1") == [heading]
        assert len(tab.get_texts("[role=alert]")) == (0 if key == API_KEY else 1)
    assert tab.get_field("word") == "queen"
    assert API_KEY not in tab.page.content() + tab.page.url + "".join(tab.requests)
    assert all("/locked/v1/" in command for command in tab.get_texts("#commands code"))
    assert run_curl(tab, tmp_path, FIRTH_API_KEY=API_KEY)[0]["model"] == "society@1"
    tab.page.click("#clear-key")
    tab.page.wait_for_selector("[type=password]")
    tab.expect_http_errors(401)


def test_empty_store_shows_setup_commands(tab):
    tab.open("", prefix="/empty")
    assert [command.split()[1] for command in tab.get_texts("#results code")] == ["demo", "train", "import"]


def test_theme_follows_system_until_overridden_and_applies_to_maps(tab):
    def get_background_level():
        tab.wait_until_idle()
        return tab.page.evaluate("document.querySelector('canvas').getContext('2d').getImageData(1, 1, 1, 1).data[0]")

    tab.open("neighbours", model="shell")
    assert get_background_level() == 255
    tab.page.emulate_media(color_scheme="dark")
    assert get_background_level() < 50
    tab.page.click("#theme")
    tab.page.reload()
    assert get_background_level() == 255
    tab.page.emulate_media(color_scheme="light")
