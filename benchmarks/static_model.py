"""`embed` on a static model against model2vec's `encode`, and the score on the Lee documents.

python -m benchmarks.static_model [FOLDER...]; with no folder, the model is WordLlama.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from gensim.test.utils import datapath
from model2vec import StaticModel
from scipy.stats import spearmanr

from benchmarks import timing
from dev import datasets
from nearword.index import Index
from nearword.index_builder import build

_TEXTS, _WORDS_PER_TEXT, _BATCHES = 10_000, 12, 10


def measure(folder: Path) -> None:
    model = StaticModel.from_pretrained(folder)
    with tempfile.TemporaryDirectory() as scratch:
        build(folder, Path(scratch, "index"), exact=True)
        index = Index.open(Path(scratch, "index"))
    words = Path(datapath("lee_background.cor")).read_text("latin-1").split()
    texts = [" ".join(words[5 * at : 5 * at + _WORDS_PER_TEXT]) for at in range(_TEXTS)]
    contenders = {
        "nearword": index.embed,
        "model2vec": lambda texts: model.encode(texts, normalize=True),
    }
    cases = {
        "1 text": ([[text] for text in texts[:2000]], 200),
        f"{_TEXTS:,} texts": ([texts] * _BATCHES, 1),
    }
    for case, (queries, turn) in cases.items():
        timed = timing.interleaved(contenders, queries, turn)
        ours, theirs = timed["nearword"].median, timed["model2vec"].median
        print(
            f"{folder.name}, {case}: {ours * 1e3:.4g} ms against {theirs * 1e3:.4g} ms, "
            f"{theirs / ours:.2f}×",
            flush=True,
        )
    model.embedding = model.embedding.astype(np.float32)  # or it rounds its answers to float16
    difference = np.abs(index.embed(texts) - model.encode(texts, normalize=True)).max()
    print(f"{folder.name}: largest difference {difference:.1g}, Lee documents {_lee(index):.3f}")


def _lee(index: Index) -> float:
    """Spearman's correlation with people's ratings of each pair of documents."""
    vectors = index.embed(Path(datapath("lee.cor")).read_text("latin-1").splitlines())
    ratings, pairs = np.loadtxt(datapath("similarities0-1.txt")), np.triu_indices(len(vectors), 1)
    return float(spearmanr((vectors @ vectors.T)[pairs], ratings[pairs]).statistic)


if __name__ == "__main__":
    for each in list(map(Path, sys.argv[1:])) or [datasets.wordllama()]:
        measure(each)
