"""What a page's code finds in its folder. A page writes any other file that it reads."""

import shutil
from itertools import islice

from dev import datasets
from nearword.index_builder import build

# With more, a page's default build would spend most of the tests' time on a graph.
WORDS = 20_000


def write(folder):
    build(datasets.glove(), folder / "glove", limit=WORDS, exact=True)
    shutil.copytree(folder / "glove", folder / "incoming")
    build({"кошка": [1, 0], "собака": [1, 1], "дом": [0, 1]}, folder / "navec")
    with datasets.glove().open("rb") as file:
        (folder / "new-vectors.txt").write_bytes(b"".join(islice(file, WORDS - 100)))
