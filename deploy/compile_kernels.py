"""Compiles the search kernels for this CPU and leaves them in their cache, for an image's build."""

import tempfile

import numpy as np

from nearword.index import Index
from nearword.index.search.codes import SMALL_VOCABULARY
from nearword.index.text.subwords.fasttext import Ngrams
from nearword.index_builder import build

# Any index that is large enough to use the kernels compiles all of them as it opens.
size = SMALL_VOCABULARY + 1
vectors = np.random.default_rng(0).standard_normal((size, 8), np.float32)
with tempfile.TemporaryDirectory() as folder:
    build(([f"w{row}" for row in range(size)], vectors), folder, exact=True)
    Index.open(folder)
Ngrams(vectors, 3, 6)  # but for the one that only fastText's subwords need
