"""Exported synonym rules, as Lucene itself loads and applies them."""

import random
import sys
import unicodedata
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

from nearword.index_builder import build, export
from tests.helpers.programs import missing, output

JARS = Path("/usr/share/java")
PROGRAM = Path(__file__).parent / "programs" / "Synonyms.java"

# Each stored word, and what a person types for it once it is in lower case.
TYPED = {
    "cheap": "cheap",
    "New_York": "new york",
    "Rio_de__Janeiro": "rio de janeiro",
    "ice\xa0cream": "ice cream",
    "1,000": "1,000",
    "Нижний_Новгород": "нижний новгород",
    "ελλάδα": "ελλάδα",
    "القاهرة": "القاهرة",
    "हिन्दी": "हिन्दी",
    "서울": "서울",
    "ⵜⴰⵎⴰⵣⵉⵖⵜ": "ⵜⴰⵎⴰⵣⵉⵖⵜ",
}
# Whole only to the whitespace tokenizer; the standard one gives these words.
SYNTAX = {"a=>b": "a b", "#tag": "tag", "back\\": "back"}
REMOVED = ["½", "²", "①", "...", "_", "〆", "\uff9e", "\U00030000", "ა".upper(), "a\x85b"]


def awkward_words():
    """Characters of every category and age, alone and mixed with the signs of the syntax."""
    rng, kinds = random.Random(0), defaultdict(list)
    for character in map(chr, range(0x21, sys.maxunicode + 1)):
        if (category := unicodedata.category(character)) not in ("Cn", "Co", "Cs"):
            kinds[category, ord(character) >> 10].append(character)
    characters = [rng.choice(kind) for kind in kinds.values() for _ in range(3)]
    signs = [*"\\,=>#|_ .'a1", "=>", "\u200d", "\u3000"]
    mixed = [
        "".join(rng.choice(rng.choice([characters, signs])) for _ in range(rng.randint(2, 5)))
        for _ in range(1500)
    ]
    long = [letter * length for letter in "x𐐨" for length in (120, 126, 127, 252, 254, 300)]
    return sorted({word.strip() for word in [*characters, *mixed, *long, "a|b", *REMOVED]} - {""})


@pytest.fixture(scope="module")
def lucene(tmp_path_factory):
    """For each export, each typed text's alternatives and their boosts; and the true cosines."""
    jars = [*JARS.glob("lucene-core-8.*.jar"), *JARS.glob("lucene-analyzers-common-8.*.jar")]
    if not jars:
        missing("liblucene8-java")
    folder, rng = tmp_path_factory.mktemp("lucene"), np.random.default_rng(0)
    words, awkward = [*TYPED, *SYNTAX, *REMOVED], awkward_words()
    vectors = rng.normal(size=(len(words), 8))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    build((words, vectors), folder / "known")
    build((awkward, rng.normal(size=(len(awkward), 8))), folder / "awkward", exact=True)

    typed = {"known": [*TYPED.values(), "NEW YORK"]}
    typed["awkward"] = [word for word in awkward if word.isprintable()]
    runs, arguments = [], []
    for name, k in {"known": len(words), "awkward": 3}.items():
        (texts := folder / f"{name}.typed").write_text("\n".join(typed[name]), "utf-8")
        for set_up, weight in {"plain": None, "weighted": 0.5}.items():
            rules = folder / f"{name}.{set_up}"
            export(folder / name, rules, format="synonyms", k=k, weight=weight)
            runs.append((name, set_up))
            arguments += [set_up, rules, texts]

    printed = output("java", "-cp", ":".join(map(str, jars)), PROGRAM, *arguments)
    queries = defaultdict(list)
    for line in printed.removesuffix("\n").split("\n"):
        run, *terms = line.split("\t")
        pairs = (term.rpartition("^") for term in terms if term)
        queries[runs[int(run)]].append({term: float(boost) for term, _, boost in pairs})
    found = {run: dict(zip(typed[run[0]], queries[run], strict=True)) for run in runs}
    cosines = {
        word: dict(zip(words, vectors @ vector, strict=True))
        for word, vector in zip(words, vectors, strict=True)
    }
    return found, cosines


def test_rules_fire_on_words_and_phrases_as_people_type_them(lucene):
    found = lucene[0]["known", "plain"]
    assert len(found) == len(TYPED) + 1
    for alternatives in found.values():
        assert alternatives == dict.fromkeys([*TYPED.values(), *SYNTAX.values()], 1)


def test_weights_arrive_as_boosts(lucene):
    found, cosines = lucene
    spelt = TYPED | {word: word for word in SYNTAX}
    for word, text in TYPED.items():
        boosts = {spelt[near]: cosines[word][near] / 2 for near in spelt}
        expected = {term: boost for term, boost in boosts.items() if boost >= 0.0005} | {text: 1}
        assert found["known", "weighted"][text] == pytest.approx(expected, abs=0.00051)


def test_awkward_words_break_neither_loading_nor_queries(lucene):
    plain, weighted = lucene[0]["awkward", "plain"], lucene[0]["awkward", "weighted"]
    assert sum(len(alternatives) > 1 for alternatives in plain.values()) > len(plain) / 4
    boosts = [boost for alternatives in weighted.values() for boost in alternatives.values()]
    assert sum(boost < 1 for boost in boosts) > len(weighted) / 4
    assert all(boost == 1 or 0 < boost <= 0.5 for boost in boosts)
