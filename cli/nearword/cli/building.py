"""`nearword build`."""

from pathlib import Path
from typing import Any

import click

from nearword.cli import options, versions
from nearword.cli.printing import show_info


def _count_or_all(text: str) -> int | str:
    return text if text == "all" else int(text)


@click.command()
@click.argument("source")
@click.argument("index", type=options.PATH)
@click.option("--exact", is_flag=True, help="Build no search structure; every ranking scans.")
@click.option("--recall", type=float, help="The recall@10 to tune the search to. By default 0.99.")
@click.option("--limit", type=options.COUNT, metavar="N", help="Read only the first N rows.")
@options.member
@options.encoding
@click.option("--words", type=options.PATH, metavar="FILE", help="The words of a bare matrix.")
@click.option("--word-column", metavar="C", help="The column of words: a name, or a number from 1.")
@click.option("--vector-columns", metavar="C,C-C", help="The columns that hold the vectors.")
@click.option(
    "--counts",
    type=options.PATH,
    metavar="FILE",
    help="Lines of a word and its count, which weight the words of a text.",
)
@click.option(
    "--no-subwords",
    "subwords",
    flag_value=False,
    default=True,
    help="Leave out a model's subwords, so that unknown words are errors.",
)
@click.option(
    "--vocabulary",
    type=options.PATH,
    metavar="FILE",
    help="Rank these in place of a model's words: a text a line, or a table of a key and a text.",
)
@click.option(
    "--stored-lists",
    type=_count_or_all,
    metavar="N|all",
    help="How many words get their neighbours worked out now. By default, the first 20,000.",
)
@versions.force
@click.option(
    "--extend",
    is_flag=True,
    help="Add to, or replace, the words that INDEX has, and keep its options.",
)
@click.option("--stage", is_flag=True, help="Leave the new version waiting for `promote`.")
@versions.keep
@options.as_json
def build(source: str, index: Path, as_json: bool, **settings: Any) -> None:
    """Build a new version of the folder INDEX from word vectors.

    SOURCE is a file, an http(s) address, or - for standard input. It holds GloVe, word2vec,
    fastText .vec, TSV, CSV or JSON Lines, plain or compressed; Parquet or Arrow; or, with --words,
    .npy, .npz, safetensors or a bare matrix of text. A fastText .bin model is read with its
    subwords, which give unknown words a vector. So is the folder of a model2vec or
    sentence-transformers static model, and a matrix whose --words is a tokenizer.json.

    It may also be an index folder, or the name of a set to download: glove.6B.{50,100,200,300}d,
    glove.twitter.27B.{25,50,100,200}d, glove.42B.300d, glove.840B.300d,
    glove.2024.wikigiga.{50,100,200,300}d or glove.2024.dolma.300d.

    A server on INDEX changes to the new version by itself, unless that is only staged.
    """
    from nearword import index_builder

    show_info(index_builder.build(source, index, **settings), as_json)
    if settings["stage"]:
        click.echo("note: staged; check it with `nearword diff`, then `nearword promote`", err=True)
