"""`diff`, against neighbours worked out with numpy."""

import json

import numpy as np
import pytest

from nearword.errors import InvalidIndexError
from nearword.index_builder import add_set, build, comparing, diff, rollback
from tests.helpers.commands import run

WORDS = [f"w{at}" for at in range(200)]
VECTORS = np.random.default_rng(0).normal(size=(200, 8))


def put(folder, words=WORDS, vectors=VECTORS, **options):
    build((words, vectors), folder, exact=True, force=True, **options)
    return folder


def nearest(words, vectors):
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, -2)
    rows = np.argsort(-cosines, axis=1)[:, :10]
    return {word: [words[at] for at in row] for word, row in zip(words, rows, strict=True)}


@pytest.mark.parametrize("seed", range(3))
def test_against_numpy(tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = random.permutation(200)[:180]
    words = [WORDS[row] for row in rows] + ["x", "y"]
    vectors = np.vstack([VECTORS[rows], VECTORS[:2]]) + random.normal(0, 0.3, (182, 8))
    found = diff(put(tmp_path / "a"), put(tmp_path / "b", words, vectors))
    before, after = nearest(WORDS, VECTORS), nearest(words, vectors)
    kept = {word: len({*before[word]} & {*after[word]}) for word in WORDS if word in after}
    assert (found.added, found.removed, found.shared, found.sample.size) == (2, 20, 180, 180)
    assert found.added_examples == ["x", "y"]
    assert found.removed_examples == [word for word in WORDS if word not in after][:10]
    assert found.overlap == pytest.approx(sum(kept.values()) / 1800)
    assert found.words_keeping == np.bincount(list(kept.values()), minlength=11).tolist()
    assert [(m.word, m.overlap, m.before, m.after) for m in found.moved] == [
        (word, kept[word] / 10, before[word], after[word]) for word in sorted(kept, key=kept.get)
    ][:100]


@pytest.mark.parametrize("vectors", [VECTORS, VECTORS[:8].repeat(25, 0), np.sign(VECTORS)])
def test_rotation_dimension_order_and_ties_move_nothing(tmp_path, vectors):
    random = np.random.default_rng(1)
    rotation, rows = np.linalg.qr(random.normal(size=(30, 8)))[0].T, random.permutation(200)
    put(tmp_path, WORDS, vectors)
    found = diff(put(tmp_path, [WORDS[row] for row in rows], 3 * vectors[rows] @ rotation))
    assert (found.overlap, found.moved, found.new.dimension) == (1, [], 30)


def test_collapsed_vectors_do_not_pass_as_ties(tmp_path):
    put(tmp_path)
    put(tmp_path, WORDS, np.ones((200, 8)))
    assert diff(tmp_path).overlap < 0.1
    assert diff(f"{tmp_path}@2", f"{tmp_path}@1").overlap < 0.1


def test_no_shared_word_and_a_lone_word(tmp_path):
    a, b = put(tmp_path / "a", ["a"], [[1, 2]]), put(tmp_path / "b", ["b"], [[1, 2]])
    assert (diff(a, b).overlap, diff(a, a).overlap, diff(a, put(b)).removed) == (0, 1, 1)


def test_which_versions_are_compared(tmp_path):
    def numbers(*names):
        found = diff(*names)
        return found.old.version, found.new.version

    root = put(tmp_path / "index@7")
    with pytest.raises(InvalidIndexError, match="no staged or previous"):
        diff(root)
    put(put(root))
    assert numbers(root) == (2, 3)
    rollback(root)
    assert numbers(root) == (1, 2)
    assert numbers(f"{root}@3") == (2, 3)
    assert numbers(f"{root}@3", root) == (3, 2)
    with pytest.raises(InvalidIndexError, match="no version 0"):
        diff(root, f"{root}@0")
    put(put(root, stage=True), stage=True)
    assert numbers(root) == (2, 5)


def test_a_sample_is_half_the_commonest_and_reaches_the_rarest(tmp_path, monkeypatch):
    monkeypatch.setattr(comparing, "_COMPARISONS", 0)
    monkeypatch.setattr(comparing, "_SMALLEST_SAMPLE", 20)
    (counts := tmp_path / "counts").write_text("".join(f"w{n} {n + 1}\n" for n in range(200)))
    put(tmp_path / "index", counts=counts)
    found = diff(put(tmp_path / "index", WORDS, np.roll(VECTORS, 1, 0)))
    assert (found.sample.size, found.sample.commonest, len(found.moved)) == (20, 10, 20)
    assert {moved.word for moved in found.moved} > {"w0", *WORDS[-10:]}


def test_what_the_sets_would_lose(tmp_path):
    old = put(tmp_path / "old")
    add_set(old, "hit", ["W0", "w9", "never", "the w1", "w1 and w9"])
    add_set(old, "safe", ["w9"])
    for new in put(tmp_path / "new", WORDS[2:], VECTORS[2:]), put(old, WORDS[2:], VECTORS[2:]):
        sets = diff(f"{old}@1", new).sets
        assert (sets["hit"].lines, sets["hit"].lost, sets["hit"].examples) == (
            5,
            2,
            ["W0", "the w1"],
        )
        assert sets["safe"].lost == 0


def test_the_command_is_a_gate_and_keeps_words_as_text(tmp_path):
    put(tmp_path)
    put(tmp_path, ["a\x1b[2J\nb", *WORDS[1:]])
    failed = run("diff", tmp_path, "--min-overlap", "1")
    assert failed.returncode == 1
    assert "below --min-overlap 1" in failed.stderr
    for text in (r"+a\x1b[2J\nb", "-w0", "all 199 shared words", "1 added, 1 removed"):
        assert text in failed.stdout
    passed = run("diff", tmp_path, "--min-overlap", "0.9", "--json")
    found = json.loads(passed.stdout)
    assert (passed.returncode, found["added"], found["moved"][0]["overlap"]) == (0, 1, 0.9)
    assert "--min-overlap" in run("diff", tmp_path, "--min-overlap", "nan").stderr
