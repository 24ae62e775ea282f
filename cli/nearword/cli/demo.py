"""`nearword demo`: the whole path, from a corpus to answers over gRPC, on a toy sample."""

import os
import shlex
import sys
import tempfile
from pathlib import Path

import click

from nearword.cli.explore import open_explorer

_CORPUS = Path(__file__).with_name("toy_corpus.txt")
_NEXT = """
To look around this sample in a browser:

  {nearword} demo --explore

The sample is a toy: it knows only what its few sentences say. For real GloVe (a large download):

  {nearword} build glove.6B.100d glove
  {nearword} explore glove
  {nearword} serve glove
  {nearword} analogy man king woman --server 127.0.0.1:50051"""


@click.command()
@click.option("--explore", is_flag=True, help="Open the sample in the explorer, until Ctrl-C.")
def demo(explore: bool) -> None:
    """Learn toy vectors, serve them and ask a few questions. Downloads nothing."""
    from nearword import testing
    from nearword.client import Client
    from nearword.index_builder import build, train

    with tempfile.TemporaryDirectory() as folder:
        vectors, index = Path(folder, "toy.txt"), Path(folder, "index")
        train(_CORPUS, vectors, window=4, dim=60)
        click.echo(
            f"Learnt a toy sample of {build(vectors, index).size} words and built its index."
        )
        if explore:
            open_explorer({"toy": index})
            return
        with testing.serve(index) as address, Client(address) as words:
            click.echo(f"A server on {address} answers:\n")
            for a, b in (("dog", "cat"), ("dog", "bread")):
                click.echo(f"  similarity {a} {b}".ljust(32) + f"{words.similarity(a, b):.2f}")
            for question, ranking in (
                ("neighbours apple", words.neighbours("apple", 2)),
                ("analogy man king woman", words.analogy("man", "king", "woman", 1)),
                ("analogy france paris italy", words.analogy("france", "paris", "italy", 1)),
            ):
                answer = ", ".join(f"{word} {score:.2f}" for word, score in ranking)
                click.echo(f"  {question:30}{answer}")
    installed = Path(sys.argv[0]).name == "nearword"
    on_path = os.path.dirname(sys.argv[0]) in os.get_exec_path()
    command = shlex.quote(sys.argv[0]) if installed and not on_path else "nearword"
    click.echo(_NEXT.format(nearword=command))
