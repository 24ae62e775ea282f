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
from playwright.sync_api import expect, sync_playwright

from nearword.index_builder import add_set, build
from nearword.v1 import nearword_pb2 as pb
from nearword.v1.nearword_pb2_grpc import NearwordStub
from tests.helpers.processes import NEARWORD, Server, wait_for

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
HTTP = "--http-address", "127.0.0.1:0"
MARKUP = "<img src=x onerror=alert(1)>"
WORDS = ["king", "man", "woman", "queen", "new york", "-5", "it's\"$x", MARKUP]
WORDS += [f"word{number}" for number in range(40)]
VECTORS = np.random.default_rng(3).normal(size=(2, len(WORDS), 8))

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
    return path


@pytest.fixture(scope="module")
def both(root):
    with Server(root / "one", root / "two", *HTTP) as running:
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
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("dialog", lambda dialog: problems.append(dialog.message))
        page.on("console", lambda m: "Security Policy" in m.text and problems.append(m.text))
        yield page
    assert not problems


def visit(page, server, **state):
    return page.goto(f"http://{server.started['http_address']}/?{urlencode(state)}")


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
        ("the king - a man", "text", ["", "king", "", "man"]),
    ],
)
def test_how_the_box_is_read(both, text, reading, stored):
    with both.channel() as channel:
        answer = NearwordStub(channel).Explore(pb.ExploreRequest(text=text))
    assert (answer.reading, [each.stored for each in answer.lookups]) == (reading, stored)


@pytest.mark.parametrize(
    "fields", [{"text": "king " * 201}, {"text": "king", "k": 201}, {"text": "king - king"}]
)
def test_a_query_past_a_limit_or_with_no_direction_is_refused(both, fields):
    with both.channel() as channel, pytest.raises(grpc.RpcError) as caught:
        NearwordStub(channel).Explore(pb.ExploreRequest(**fields))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT


def test_the_map_is_the_principal_plane_with_an_analogys_arrows(both):
    with both.channel() as channel:
        answer = NearwordStub(channel).Explore(pb.ExploreRequest(text="king - man + woman"))
    best = nearest({"king": 1, "man": -1, "woman": 1}, 10)
    assert [point.word for point in answer.points] == ["king", "man", "woman", *best]
    assert [(a.tail, a.head) for a in answer.arrows] == [("man", "king"), ("woman", best[0])]
    vectors = np.array([unit(point.word) for point in answer.points])
    axes = np.linalg.eigh(np.cov(vectors.T)).eigenvectors[:, [-1, -2]]
    expected = (vectors - vectors.mean(axis=0)) @ axes
    found = np.array([(point.x, point.y) for point in answer.points])
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)


def test_moving_by_keyboard_and_map_then_back_and_reload(page, both):
    visit(page, both)
    page.get_by_role("link", name="king - man + woman").click()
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
def test_a_typo_links_to_the_corrected_query(page, both, typed, meant):
    visit(page, both, q=typed)
    page.locator(".suggestion").get_by_role("link", name="king", exact=True).click()
    expect(page.locator("[name=q]")).to_have_value(meant)
    expect(page.locator(".ranking li")).to_have_count(15)


def test_pickers_comparison_and_info(page, both):
    visit(page, both, q="man")
    page.select_option("[name=k]", "5")
    shows(page, nearest({"man": 1}, 5))
    page.select_option("[name=among_set]", "royals")
    shows(page, [word for word in nearest({"man": 1}, 99) if word in ("king", "queen")])
    visit(page, both, q="man")
    page.select_option("[name=compare]", "two")
    one, two = nearest({"man": 1}), nearest({"man": 1}, of=1)
    shows(page, one + two)
    expect(page.locator(".shared")).to_have_count(2 * len(set(one) & set(two)))
    page.get_by_text("About this index").first.click()
    expect(page.locator("dd").first).to_have_text(str(len(WORDS)))


def test_words_stay_text(page, both):
    response = visit(page, both, q=MARKUP)
    assert "unsafe" not in response.headers["content-security-policy"]
    expect(page.locator(".reading a")).to_have_text(MARKUP)
    visit(page, both, q="king", k=100)
    shows(page, nearest({"king": 1}, 100))
    expect(page.locator(".map a")).to_have_count(len(WORDS))
    expect(page.locator("main img")).to_have_count(0)


def test_the_code_shown_gives_the_ranking_shown(page, both):
    visit(page, both, q="it's\"$x - 0.5*man", index="two", grpc_port=both.address.split(":")[1])
    expected = nearest({"it's\"$x": 1, "man": -0.5}, of=1)
    shows(page, expected)
    curl, python = page.locator("pre").all_text_contents()
    reply = subprocess.check_output(curl, shell=True, env=os.environ | {"no_proxy": "*"})
    assert json.loads(reply)["words"] == expected
    *setup, query = python.splitlines()
    script = "\n".join([*setup, f"print([each.word for each in {query}])"])
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{expected}\n"


def test_a_phone_has_no_overflow_and_no_labels_that_overlap(page, both):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, both, q="king")
    expect(page.locator(".map text")).to_have_count(16)
    assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
    boxes = page.locator(".map text").evaluate_all(
        "all => all.map(e => e.getBBox()).map(b => [b.x, b.y, b.x + b.width, b.y + b.height])"
    )
    for a, b in itertools.combinations(boxes, 2):
        assert a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]


def test_the_token_is_asked_for_and_a_stopped_server_is_named(page, root):
    with Server(root / "one", *HTTP, env={"NEARWORD_TOKEN": "sesame"}) as server:
        visit(page, server, q="king")
        for message, token in (("needs a token", "wrong"), ("refused that token", "sesame")):
            expect(page.get_by_text(message)).to_be_visible()
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
        shows(page, nearest({"king": 1}))
        assert "sesame" not in page.url + page.content()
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
