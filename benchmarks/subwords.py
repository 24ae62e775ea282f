"""Unknown words on a fastText model, against gensim: `python -m benchmarks.subwords FOLDER`.

The model is trained on Debian's dict-gcide. It and its index stay in FOLDER for later runs.
"""

import argparse
import gzip
import re
import secrets
from pathlib import Path

import numpy as np
from gensim.models import fasttext

from benchmarks import machine, report, timing
from nearword.index import Index
from nearword.index.arrays import normalised
from nearword.index_builder import build

_CORPUS = Path("/usr/share/dictd/gcide.dict.dz")
_BATCH = 1000
_ROUNDS = 10
_RANKINGS = 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()
    path, folder = arguments.folder / "gcide.bin", arguments.folder / "index"
    if not path.exists():
        with report.progress("training"):
            _train(path)
    if not folder.exists():
        with report.progress("building"):
            build(path, folder)
    print(machine.description())
    print(f"Seed {arguments.seed}")
    _measure(Index.open(folder), fasttext.load_facebook_vectors(path), arguments.seed)


def _train(path: Path) -> None:
    text = gzip.decompress(_CORPUS.read_bytes()).decode(errors="replace").lower()
    entries = [re.findall("[a-z]+", entry) for entry in text.split("\n\n")]
    model = fasttext.FastText(entries, min_count=2, epochs=1, sg=1, window=3, workers=2)
    path.parent.mkdir(parents=True, exist_ok=True)
    fasttext.save_facebook_model(model, str(path))


def _measure(index: Index, model: fasttext.FastTextKeyedVectors, seed: int) -> None:
    typos = _typos(model, np.random.default_rng(seed), _BATCH * (_ROUNDS + 3))
    batches = [typos[at : at + _BATCH] for at in range(0, len(typos), _BATCH)]
    for word in batches.pop()[:10]:
        index.neighbours(word), model.most_similar(word)  # each side loads what it needs
    one = timing.interleaved(
        {"ours": lambda word: index.vectors([word]), "gensim": model.get_vector}, batches.pop()
    )
    ranked = timing.interleaved(
        {"ours": index.neighbours, "gensim": model.most_similar},
        batches.pop()[:_RANKINGS],
        parallel=["gensim"],
    )
    many = timing.interleaved({"ours": index.vectors, "gensim": model.__getitem__}, batches, turn=1)
    calls = {"`vectors` of one": one, f"`vectors` of {_BATCH:,}": many, "`neighbours`": ranked}
    report.table(
        f"Misspelt words on a fastText model of {len(model):,} words of {model.vector_size} values",
        ("Median call", "nearword", "gensim", "Speed-up"),
        [
            (name, *report.compared(t["ours"].median, t["gensim"].median))
            for name, t in calls.items()
        ],
    )
    ours, theirs = (normalised(np.concatenate(each.answers)) for each in many.values())
    found = [
        len({each.word for each in given} & dict(wanted).keys()) / len(wanted)
        for given, wanted in zip(ranked["ours"].answers, ranked["gensim"].answers, strict=True)
    ]
    print(f"\nLeast cosine with gensim's vector: {(ours * theirs).sum(axis=1).min():.6f}")
    print(f"Recall@10 of gensim's neighbours: {np.mean(found):.3f}")


def _typos(model: fasttext.FastTextKeyedVectors, rng: np.random.Generator, count: int) -> list[str]:
    """Different unknown words, each a word of the model with one letter changed."""
    typos: dict[str, None] = {}
    while len(typos) < count:
        word = model.index_to_key[rng.integers(len(model))]
        at = rng.integers(len(word))
        typo = word[:at] + chr(ord("a") + rng.integers(26)) + word[at + 1 :]
        if typo not in model.key_to_index:
            typos[typo] = None
    return list(typos)


if __name__ == "__main__":
    main()
