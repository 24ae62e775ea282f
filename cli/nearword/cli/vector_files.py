"""The commands that write a file of vectors: from a corpus, or from an index."""

from pathlib import Path
from typing import Any

import click

from nearword.cli import options
from nearword.cli.printing import printable


@click.command()
@click.argument("corpus", type=options.PATH)
@click.argument("vectors", type=options.PATH)
@click.option("--window", default=5, metavar="N", help="How many places apart counts as near.")
@click.option("--dim", default=100, metavar="N", help="Values in a vector; 0 keeps full rows.")
@click.option(
    "--weighting", type=click.Choice(["ppmi", "counts"]), default="ppmi", help="What a cell holds."
)
@click.option(
    "--min-count",
    type=options.COUNT,
    metavar="N",
    help="Leave out rarer words. By default 5, or 1 in a corpus of under 100,000 words.",
)
@options.member
@options.encoding
@options.force
def train(corpus: Path, vectors: Path, **settings: Any) -> None:
    """Learn vectors from the text CORPUS, and write them to VECTORS for `build`."""
    from nearword import index_builder

    size, dimension = index_builder.train(corpus, vectors, **settings)
    click.echo(printable(f"Wrote {size:,} words with {dimension:,} values each to {vectors}"))


@click.command()
@click.argument("index", type=options.PATH)
@click.argument("file", type=options.PATH)
@click.option(
    "--format",
    type=click.Choice(["word2vec", "npy", "neighbours", "synonyms"]),
    help="By default npy if FILE ends in .npy, else word2vec text.",
)
@click.option(
    "--first", type=options.COUNT, metavar="N", help="Only the first N words' neighbours."
)
@click.option("--set", "set_name", metavar="NAME", help="Only the neighbours of this set's words.")
@click.option(
    "--weight",
    type=float,
    metavar="X",
    help="Boost each synonym by X (at most 1) times its score, for the delimited boost filter.",
)
@options.ranking
@options.force
def export(index: Path, file: Path, **settings: Any) -> None:
    """Write the words and vectors of INDEX to FILE. A .npy gets a word list beside it.

    The formats neighbours (TSV) and synonyms (for Solr and Elasticsearch) hold each word's nearest
    words instead. --first, --set, -k and the filters are for these two. Review synonyms before use:
    nearest words include opposites and rival brands.
    """
    from nearword import index_builder

    written = index_builder.export(index, file, **settings)
    click.echo(printable(f"Wrote {' and '.join(map(str, written))}"))


COMMANDS = [export, train]
