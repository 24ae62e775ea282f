"""The explorer page, in Chromium, against real servers."""

import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from urllib.parse import urlencode

import grpc
import numpy as np
import pytest
import trustme
from gensim.models.fasttext import FastTextKeyedVectors
from playwright.sync_api import expect, sync_playwright

from nearword.index_builder import add_set, build, diff
from nearword.v1 import nearword_pb2 as pb
from nearword.v1.nearword_pb2_grpc import NearwordStub
from tests.helpers.processes import NEARWORD, Server, wait_for

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
HTTP = "--http-address", "127.0.0.1:0"
MARKUP = "<img src=x onerror=alert(1)>"
WORDS = ["king", "man", "woman", "queen", "new york", "-5", "it's\"$x", MARKUP]
WORDS += ["ice_cream", *(f"word{number}" for number in range(80))]
VECTORS = np.random.default_rng(3).normal(size=(2, len(WORDS), 8))
TWINS = [f"twin{number}" for number in range(14)]
RUSSIAN = "кот пёс дом лес река гора море небо поле снег".split()  # noqa: SIM905

expect.set_options(timeout=30_000)


def unit(word, of=0):
    vector = VECTORS[of, WORDS.index(word)]
    return vector / np.linalg.norm(vector)


def nearest(terms, k=15, of=0):
    query = sum(weight * unit(word, of) for word, weight in terms.items())
    return sorted(set(WORDS) - set(terms), key=lambda word: -unit(word, of) @ query)[:k]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    path = tmp_path_factory.mktemp("explorer")
    for name, vectors in zip(("one", "two"), VECTORS, strict=True):
        build((WORDS, vectors), path / name)
    add_set(path / "one", "royals", ["king", "queen"])
    for name in ("one", "two"):
        add_set(path / name, "people", ["man", "woman"])

    # The twins tie, so their order decides which of them are among the ten nearest.
    old = dict(zip(WORDS, VECTORS[0], strict=True)) | dict.fromkeys(TWINS, np.ones(8))
    new = old | dict(zip(WORDS, VECTORS[0] + 0.4 * VECTORS[1], strict=True))
    new["fresh"] = new.pop(nearest({"king": 1})[0])
    build((list(old), list(old.values())), path / "old")
    build((list(new)[::-1], list(new.values())[::-1]), path / "new")

    model = FastTextKeyedVectors(8, min_n=3, max_n=4, bucket=80)
    model.add_vectors([*RUSSIAN, "apple"], VECTORS[0, :11])
    model.vectors_ngrams = VECTORS[1, :80].astype(np.float32)
    build(model, path / "subwords")
    return path


@pytest.fixture(scope="module")
def served(root):
    folders = [root / name for name in ("one", "two", "old", "new", "subwords")]
    with Server(*folders, *HTTP, "--http-host", "words.localhost") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    assert CHROMIUM
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS)


@pytest.fixture
def page(browser):
    """Fails the test on a script error, a dialog, or a breach of the content security policy."""
    problems = []
    with browser.new_context(has_touch=True, ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("console", lambda m: "Security Policy" in m.text and problems.append(m.text))
        yield page
    assert not problems


def visit(page, server, scheme="http", **state):
    return page.goto(f"{scheme}://{server.started['http_address']}/?{urlencode(state)}")


def explore(server, **fields):
    with server.channel() as channel:
        return NearwordStub(channel).Explore(pb.ExploreRequest(**fields))


def assert_the_code_prints(page, words, **env):
    env = os.environ | {"no_proxy": "*"} | env
    curl, python = page.locator("pre").all_text_contents()
    assert json.loads(subprocess.check_output(curl, shell=True, env=env))["words"] == words
    printed = subprocess.check_output([sys.executable, "-c", python], env=env, text=True)
    assert [line.split(" ", 1)[1] for line in printed.splitlines()] == words


def shows(page, words):
    expect(page.locator(".ranking .word")).to_have_text(words)


def ask(page, text):
    page.locator("[name=q]").fill(text)
    page.keyboard.press("Enter")


@pytest.mark.parametrize(
    ("text", "reading", "stored"),
    [
        (" King ", "word", ["king"]),
        ("new york", "word", ["new york"]),
        ("-5", "word", ["-5"]),
        ("new york - 0.5*man", "sum", ["new york", "man"]),
        ("Ice cream - man", "sum", ["ice_cream", "man"]),
        ("2*ice cream", "sum", ["ice_cream"]),
        ("king?", "word", ["king"]),
        ("“New York”,", "word", ["new york"]),
        ("king, - man?", "sum", ["king", "man"]),
        ("the king, a man", "text", ["", "king", "", "man"]),
        ("king " + "厨" * 990, "text", ["king", ""]),
    ],
    ids=lambda value: str(value)[:20],
)
def test_how_the_box_is_read(served, text, reading, stored):
    answer = explore(served, text=text)
    assert (answer.reading, [each.stored for each in answer.lookups]) == (reading, stored)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"text": "king " * 201}, "characters"),
        ({"text": "king", "k": 201}, "results"),
        ({"text": "king - king"}, "direction"),
        ({"text": "king - man +"}, "is not a sum"),
        ({"text": "кот - + дом", "index": "subwords"}, "is not a sum"),
        ({"text": "the king - a man"}, "'the king'"),
        ({"text": "king queen + man"}, "'king queen'"),
    ],
)
def test_a_refusal_names_its_cause(served, fields, cause):
    with pytest.raises(grpc.RpcError) as caught:
        explore(served, **fields)
    assert caught.value.code() in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND)
    assert cause in caught.value.details()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_with_a_phrase_keeps_its_signs(served, sign):
    answer = explore(served, text=f"ice cream {'+' if sign > 0 else '-'} man")
    assert answer.words == nearest({"ice_cream": 1, "man": sign}, 10)


def test_the_map_is_the_principal_plane_with_an_analogys_arrows(served):
    answer = explore(served, text="king - man + woman")
    best = nearest({"king": 1, "man": -1, "woman": 1}, 10)
    assert [point.word for point in answer.points] == ["king", "man", "woman", *best]
    assert [(a.tail, a.head) for a in answer.arrows] == [("man", "king"), ("woman", best[0])]
    vectors = np.array([unit(point.word) for point in answer.points])
    axes = np.linalg.eigh(np.cov(vectors.T)).eigenvectors[:, [-1, -2]]
    expected = (vectors - vectors.mean(axis=0)) @ axes
    found = np.array([(point.x, point.y) for point in answer.points])
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)


def test_moving_by_keyboard_and_map_then_back_and_reload(page, served):
    visit(page, served)
    ask(page, "king - man + woman")
    first = nearest({"king": 1, "man": -1, "woman": 1})
    shows(page, first)
    expect(page.locator(".arrow")).to_have_count(2)
    page.locator(".ranking a").first.focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    second = nearest({first[1]: 1})
    shows(page, second)
    page.locator(".map a:not(.input) circle").last.click()
    shows(page, nearest({second[-1]: 1}))
    page.go_back()
    shows(page, second)
    page.reload()
    shows(page, second)


@pytest.mark.parametrize(
    ("typed", "meant"), [("woman - kingg", "woman - king"), ("a man, a kingg", "a man, a king")]
)
def test_a_typo_links_to_the_corrected_query(page, served, typed, meant):
    visit(page, served, q=typed)
    page.locator(".suggestion").get_by_role("link", name="king", exact=True).click()
    expect(page.locator("[name=q]")).to_have_value(meant)
    expect(page.locator(".ranking li")).to_have_count(15)


def test_pickers_comparison_and_info(page, served):
    visit(page, served, q="man")
    page.select_option("[name=k]", "5")
    shows(page, nearest({"man": 1}, 5))
    page.select_option("[name=among_set]", "royals")
    shows(page, [word for word in nearest({"man": 1}, 99) if word in ("king", "queen")])
    visit(page, served, q="man")
    page.select_option("[name=compare]", "two")
    one, two = nearest({"man": 1}), nearest({"man": 1}, of=1)
    shows(page, one + two)
    expect(page.locator(".shared")).to_have_count(2 * len(set(one) & set(two)))
    page.get_by_text("About this index").first.click()
    expect(page.locator("dd").first).to_have_text(str(len(WORDS)))


def test_words_stay_text(page, served):
    response = visit(page, served, q=MARKUP)
    assert "unsafe" not in response.headers["content-security-policy"]
    expect(page.locator(".reading a")).to_have_text(MARKUP)
    visit(page, served, q="king", k=100)
    shows(page, nearest({"king": 1}, 100))
    expect(page.locator(".map a")).to_have_count(len(WORDS))
    expect(page.locator("main img")).to_have_count(0)


def test_the_code_shown_prints_the_ranking_shown(page, served):
    visit(page, served, q="it's\"$x - 0.5*ice cream?", index="two")
    expected = nearest({"it's\"$x": 1, "ice_cream": -0.5}, of=1)
    shows(page, expected)
    assert_the_code_prints(page, expected)


def test_the_python_sends_a_token_in_clear_only_where_the_page_does(page, served):
    page.add_init_script("sessionStorage.setItem('token', 'sesame')")
    port = served.started["http_address"].split(":")[1]
    for host, in_clear in (("127.0.0.1", False), ("words.localhost", True)):
        page.goto(f"http://{host}:{port}/?q=king")
        assert ("insecure=True" in page.locator("pre").last.text_content()) == in_clear


@pytest.mark.parametrize("picker", ["index", "compare"])
def test_another_index_keeps_only_the_sets_that_it_has(page, served, picker):
    visit(page, served, q="king", among_set="people", exclude_set="royals")
    expect(page.locator(".ranking li")).to_have_count(2)
    page.select_option(f"[name={picker}]", "two")
    expect(page.locator("[name=exclude_set] option")).to_have_text(["none", "people"])
    people = [word for word in nearest({"king": 1}, 99, of=1) if word in ("man", "woman")]
    expect(page.locator(".ranking").last.locator(".word")).to_have_text(people)


def test_a_double_click_moves_once(page, served):
    visit(page, served, q="king")
    word = nearest({"king": 1})[2]
    page.locator(".ranking a").nth(2).click()
    shows(page, nearest({word: 1}))
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.locator("[name=q]").input_value() == word


def test_a_slow_answer_is_waited_for_without_the_old_one(page, served):
    visit(page, served, q="king")
    word, held = nearest({"king": 1})[0], []
    page.locator(".ranking a").first.focus()
    page.route("**/v1/explore", lambda route: held.append(route))
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_contain_text("Waiting")
    expect(page.locator(".ranking")).to_be_hidden()
    wait_for(lambda: page.title() and held)[0].continue_()  # a call lets Playwright see events
    shows(page, nearest({word: 1}))
    expect(page.locator(".reading a")).to_be_focused()
    expect(page.get_by_role("status")).to_be_empty()
    expect(page.locator(".map a")).to_have_count(16)


def test_the_examples_are_the_indexs_own(page, served):
    visit(page, served, index="subwords")
    examples = page.locator(".welcome a")
    expect(examples).to_have_count(5)
    assert set(" ".join(examples.all_text_contents()).split()) <= {*RUSSIAN, "+"}
    assert "king" not in page.locator(".welcome").text_content()
    examples.last.click()
    expect(page.locator(".reading")).to_contain_text("Read as a sum")


@pytest.mark.parametrize(
    ("q", "arrows"), [("котик", 0), ("дом - котик + лес", 2), ("дом котик лес", 0)]
)
def test_a_word_made_from_subwords_is_shown_as_counted(page, served, q, arrows):
    visit(page, served, q=q, index="subwords")
    expect(page.locator(".reading .composed")).to_have_text("котик")
    expect(page.locator(".suggestion")).to_contain_text("made from subwords")
    expect(page.locator(".reading s")).to_have_count(0)
    expect(page.locator(".arrow")).to_have_count(arrows)
    assert ("−" in page.locator(".reading").text_content()) == bool(arrows)


def test_an_unknown_word_of_a_text_is_shown_as_left_out(page, served):
    visit(page, served, q="king zzzz")
    shows(page, nearest({"king": 1}))
    expect(page.locator(".reading s")).to_have_text("zzzz")
    expect(page.locator(".suggestion")).to_contain_text("this ranking leaves it out")


def test_a_comparison_says_of_a_word_what_diff_says(page, served, root):
    found = diff(root / "old", root / "new")
    moved = {each.word: each for each in found.moved}
    visit(page, served, index="old", compare="new", k=5)
    for word in ("king", "new york", found.moved[0].word):
        ask(page, word.upper())
        before, after = moved[word].before, moved[word].after
        kept = f"{word} keeps {round(10 * moved[word].overlap)} of its 10"
        expect(page.locator(".change")).to_contain_text(kept)
        expect(page.locator(".lost a")).to_have_text([w for w in before if w not in after])
        expect(page.locator(".gained a")).to_have_text([w for w in after if w not in before])
        expect(page.locator(".map a")).to_have_count(2 * 6)
    assert "twin0" not in moved
    for word, said in (
        ("twin0", "keeps 10 of its 10.*3 only changed places"),
        (*found.added_examples, "is added"),
        (*found.removed_examples, "is removed"),
    ):
        ask(page, word)
        expect(page.locator(".change")).to_contain_text(re.compile(f"{word} {said}"))
    ask(page, "king + man")
    expect(page.locator(".change")).to_have_count(0)


def test_a_tap_names_a_dot_that_has_no_label(page, served):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, served, q="king", k=100)
    dot = page.locator(".map a:not(:has(text))").last
    word = dot.get_attribute("data-word")
    dot.locator("circle").tap(force=True)
    expect(page.locator(".callout")).to_have_text(word)
    expect(page.locator("[name=q]")).to_have_value("king")
    page.locator(".callout").hover()
    page.mouse.down(click_count=2)  # as a quick second tap counts
    page.mouse.up(click_count=2)
    expect(page.locator("[name=q]")).to_have_value(word)


def test_a_phone_has_no_overflow_and_no_labels_that_overlap(page, served):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, served, q="king")
    expect(page.locator(".map text")).to_have_count(16)
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
    boxes = page.locator(".map text").evaluate_all(
        "all => all.map(e => e.getBBox()).map(b => [b.x, b.y, b.x + b.width, b.y + b.height])"
    )
    for a, b in itertools.combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_a_server_with_tls_and_a_token_from_login_to_its_end(page, root, tmp_path):
    authority, pem, ca = trustme.CA(), tmp_path / "server", str(tmp_path / "ca")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.cert_pem.write_to_path(ca)
    tls, secret = ("--tls-cert", pem, "--tls-key", pem), {"NEARWORD_TOKEN": "sesame"}
    with Server(root / "one", *HTTP, *tls, env=secret) as server:
        visit(page, server, "https", q="king")
        for message, token in (("needs a token", "wrong"), ("refused that token", "sesame")):
            expect(page.get_by_text(message)).to_be_visible()
            expect(page.get_by_label("Token")).to_be_focused()
            page.locator("label", has_text="Token").click()
            page.keyboard.type(f"{token}\n")
        shows(page, nearest({"king": 1}))
        expect(page.locator("[name=q]")).to_be_focused()
        assert "sesame" not in page.url + page.content()
        trust = {"NEARWORD_TLS_CA": ca, "CURL_CA_BUNDLE": ca}
        assert_the_code_prints(page, nearest({"king": 1}), **trust, **secret)
    ask(page, "queen")
    expect(page.get_by_text("is not answering")).to_be_visible()
    shows(page, [])


@pytest.mark.parametrize("arguments", [("explore", "one"), ("demo", "--explore")])
def test_the_command_opens_a_browser_and_ends_on_ctrl_c(page, root, tmp_path, arguments):
    opened = tmp_path / "opened"
    env = os.environ | {"BROWSER": f"sh -c 'echo \"$0\" > {opened}' %s"}
    pipe = subprocess.PIPE
    command = [*NEARWORD, *(root / each if each == "one" else each for each in arguments)]
    with subprocess.Popen(command, env=env, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            line = next(line for line in process.stdout if "explorer" in line)
            url = re.search(r"http://127\.0\.0\.1:\S+", line)[0]
            wait_for(lambda: opened.exists() and opened.read_text().strip() == url)
            page.goto(url)
            ask(page, "king")
            expect(page.locator(".ranking li")).to_have_count(15)
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), process.stderr.read()) == (0, "")
        finally:
            process.kill()
