"""What a page's code finds in its folder: the index `glove`, and small files to read."""

import shutil
from itertools import islice

from gensim.test.utils import datapath

from dev import datasets
from nearword.index_builder import build

INDEXED = 30_000
# So few that a default build makes no graph.
IN_FILES = 3_000


def write(folder):
    with datasets.glove().open(encoding="utf-8") as file:
        lines = list(islice(file, INDEXED))
    rows = [line.split() for line in lines[:IN_FILES]]
    columns = ",".join(f"d{number}" for number in range(1, 65))
    files = {
        "glove.6B.50d.txt": lines[:IN_FILES],
        "vectors.txt": lines[:IN_FILES],
        "new-vectors.txt": lines[:-100],
        "vocab.txt": [f"{row[0]} {10**7 // rank}\n" for rank, row in enumerate(rows, 1)],
        "words.txt": ["frog\n", "king\n", "paris\n"],
        "items.csv": [f"item_id,{columns}\n"]
        + [f"{key},{','.join((row[1:] * 2)[:64])}\n" for key, row in enumerate(rows[:20], 1001)],
        "teams.csv": ["label,text\n", "Billing,refund my card\n", "Login,forgot my password\n"],
        "token": ["a-token-for-the-manual\n"],
    }
    for name, content in files.items():
        (folder / name).write_text("".join(content), "utf-8")
    with open(datapath("questions-words.txt"), encoding="utf-8") as file:
        (folder / "questions-words.txt").write_text("".join(islice(file, 200)), "utf-8")
    shutil.copy(datapath("wordsim353.tsv"), folder)
    shutil.copy(datapath("lee_background.cor"), folder / "corpus.txt")
    build(datasets.glove(), folder / "glove", limit=INDEXED, exact=True)
    shutil.copytree(folder / "glove", folder / "incoming")
    build({"кошка": [1, 0], "собака": [1, 1], "дом": [0, 1]}, folder / "navec")
