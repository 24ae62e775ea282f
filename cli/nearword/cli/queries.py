"""The commands that ask an index. `QueryCommand` adds the arguments and options that they share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from nearword.arguments import expression
from nearword.cli import forms, options
from nearword.cli.asking import QueryCommand, Question, answer_or_error, passing_errors
from nearword.cli.printing import columns, show, show_info, write
from nearword.errors import InvalidQueryError, NearwordError, UnknownWordError, quote

if TYPE_CHECKING:
    from nearword.protocols import WordVectors


@click.command()
@options.on_words
@options.as_json
def info(words: "WordVectors", as_json: bool) -> None:
    """Describe an index."""
    show_info(words.info(), as_json)


@click.command()
@options.on_words
@options.as_json
def indexes(words: "WordVectors", as_json: bool) -> None:
    """List the indexes of a server, the default first."""
    from nearword.client import Client

    if not isinstance(words, Client):
        raise click.UsageError("Only a --server has indexes to list.")
    served = words.indexes()
    rows = [
        (name, f"{each.size:,} words, dimension {each.dimension}, version {each.version}")
        for name, each in served.items()
    ]
    show({name: asdict(each) for name, each in served.items()}, columns(rows), as_json)


@click.command()
@options.on_words
@click.option("--start", type=click.IntRange(0), default=0, metavar="N", help="The first row.")
@click.option("--stop", type=click.IntRange(0), metavar="N", help="The row to stop before.")
@options.tsv
@options.as_json
def vocabulary(words: "WordVectors", as_json: bool, tsv: bool, **rows: Any) -> None:
    """List the words in the order of their file."""
    options.one_format(as_json, tsv)
    listed = words.vocabulary(**rows)
    if tsv:
        write("".join(f"{forms.cell(word)}\n" for word in listed))
    else:
        show(listed, listed, as_json)


@QueryCommand("A B", forms.SCORE, lambda words, pairs: words.similarity_many(pairs), spaces=True)
def similarity(words: "WordVectors", a: str, b: str) -> Any:
    """Print the cosine of two words."""
    return words.similarity(a, b)


def _neighbours_many(words: "WordVectors", questions: list[Question], **ranking: Any) -> list[Any]:
    return words.neighbours_many([word for (word,) in questions], **ranking)


@QueryCommand("WORD", forms.RANKING, _neighbours_many)
@options.ranking
def neighbours(words: "WordVectors", word: str, **ranking: Any) -> Any:
    """List the words closest to WORD."""
    return words.neighbours(word, **ranking)


def _analogy_many(words: "WordVectors", triples: list[Question], **ranking: Any) -> list[Any]:
    return words.analogy_many(triples, **ranking)


@QueryCommand("A B C", forms.RANKING, _analogy_many, spaces=True)
@options.method
@options.ranking
def analogy(words: "WordVectors", a: str, b: str, c: str, **ranking: Any) -> Any:
    """Answer "A is to B as C is to ?".

    For example: nearword analogy man king woman --index glove
    """
    return words.analogy(a, b, c, **ranking)


@QueryCommand("EXPRESSION...", forms.RANKING)
@options.ranking
def solve(words: "WordVectors", *terms: str, **ranking: Any) -> Any:
    """List the words closest to a sum, such as "king - man + woman".

    Put a space before each + and -, since a hyphen inside a word is part of it. A word may have
    a weight, as in "paris - 0.5*france".
    """
    try:
        return words.most_similar(expression.parse(" ".join(terms)), **ranking)
    except UnknownWordError as error:
        if any(sign in word for word in error.words for sign in expression.SIGNS):
            raise InvalidQueryError(
                f"{error}; to add or subtract, put spaces around + and -"
            ) from None
        raise


def _vector(parts: Sequence[str]) -> list[float]:
    text = " ".join(parts)
    try:
        return [float(number) for number in text.strip("[] ").replace(",", " ").split()]
    except ValueError:
        raise InvalidQueryError(f"{quote(text)} is not a list of numbers") from None


def _search_many(words: "WordVectors", questions: list[Question], **ranking: Any) -> list[Any]:
    parsed = [answer_or_error(_vector, question) for question in questions]
    return passing_errors(parsed, lambda good: words.search_many(good, **ranking))


@QueryCommand("NUMBER...", forms.RANKING, _search_many, spaces=True, negative_numbers=True)
@options.ranking
def search(words: "WordVectors", *numbers: str, **ranking: Any) -> Any:
    """List the words closest to a vector, whose numbers are parted by spaces or commas."""
    return words.search(_vector(numbers), **ranking)


def _vectors_many(words: "WordVectors", questions: list[Question], unit: bool) -> list[Any]:
    found = words.vectors_many([word for (word,) in questions], unit)
    return [each if isinstance(each, NearwordError) else [each] for each in found]


@QueryCommand("WORD...", forms.VECTORS, _vectors_many, separate=True)
@click.option("--unit", is_flag=True, help="Scale each vector to length 1.")
def vectors(words: "WordVectors", *given: str, unit: bool) -> Any:
    """Print the vector of each WORD."""
    return words.vectors(given, unit)


def _contains_many(words: "WordVectors", questions: list[Question]) -> list[Any]:
    # Unlike `lookup`, this fails item by item, and leaves suggestions until they are read.
    found = _vectors_many(words, questions, unit=True)
    return [
        each if isinstance(each, InvalidQueryError) else [not isinstance(each, UnknownWordError)]
        for each in found
    ]


@QueryCommand("WORD...", forms.TRUTHS, _contains_many, separate=True)
def contains(words: "WordVectors", *given: str) -> Any:
    """Print true for each WORD that queries accept, and false for any other."""
    return list(map(words.contains, given))


@QueryCommand("WORD...", forms.WORD, spaces=True)
def odd_one_out(words: "WordVectors", *group: str) -> Any:
    """Print the word least like the others."""
    return words.odd_one_out(group)


@QueryCommand("A B", forms.RANK, spaces=True)
@options.filters
def rank(words: "WordVectors", a: str, b: str, **filters: Any) -> Any:
    """Print B's place among the neighbours of A."""
    return words.rank(a, b, **filters)


@QueryCommand("A B C D", forms.SCORE, spaces=True)
def offset_similarity(words: "WordVectors", a: str, b: str, c: str, d: str) -> Any:
    """Print the cosine of A - B with C - D."""
    return words.offset_similarity((a, b), (c, d))


@QueryCommand("WORDS OTHERS", forms.SCORE)
def set_similarity(words: "WordVectors", first: str, second: str) -> Any:
    """Print the cosine of two sets, such as "sushi shop" and "japanese restaurant"."""
    return words.set_similarity(first.split(), second.split())


@QueryCommand("WORD...", forms.LOOKUPS, separate=True)
@click.option("--among-set", metavar="NAME", help="Suggest only the words of this set.")
def lookup(words: "WordVectors", *given: str, among_set: str | None) -> Any:
    """Show which stored word each WORD finds."""
    return words.lookup(given, among_set)


@QueryCommand("TEXT", forms.TOKENS)
def tokens(words: "WordVectors", text: str) -> Any:
    """Show how TEXT is read."""
    return words.tokens(text)


def _embed_many(words: "WordVectors", questions: list[Question]) -> list[Any]:
    found = words.embed_many([text for (text,) in questions])
    return [each if isinstance(each, NearwordError) else [each] for each in found]


@QueryCommand("TEXT...", forms.VECTORS, _embed_many, separate=True)
def embed(words: "WordVectors", *texts: str) -> Any:
    """Print one unit vector for each TEXT."""
    return words.embed(texts)


@QueryCommand("A B", forms.SCORE)
def text_similarity(words: "WordVectors", a: str, b: str) -> Any:
    """Print the cosine of two texts."""
    return words.text_similarity(a, b)


@QueryCommand("TEXT", forms.RANKING)
@options.ranking
def search_text(words: "WordVectors", text: str, **ranking: Any) -> Any:
    """List the words closest to TEXT."""
    return words.search_text(text, **ranking)


def _match_many(words: "WordVectors", questions: list[Question], **ranking: Any) -> list[Any]:
    """Each line names its own set, so there is a batch for each set."""
    texts = defaultdict(list)
    for text, name in questions:
        texts[name].append(text)
    answers = {}
    for name, group in texts.items():
        found = answer_or_error(words.match_many, group, name, **ranking)
        answers[name] = iter([found] * len(group) if isinstance(found, NearwordError) else found)
    return [next(answers[name]) for _, name in questions]


@QueryCommand("TEXT SET", forms.RANKING, _match_many)
@options.k
@click.option("--min-score", type=float, metavar="X", help="Leave out lower scores.")
def match(words: "WordVectors", text: str, set_name: str, **ranking: Any) -> Any:
    """List the lines of the word set SET that are most like TEXT, or its labels if it has them."""
    return words.match(text, set_name, **ranking)


COMMANDS = [
    lookup,
    tokens,
    embed,
    text_similarity,
    search_text,
    match,
    info,
    indexes,
    vocabulary,
    contains,
    vectors,
    search,
    similarity,
    neighbours,
    analogy,
    solve,
    odd_one_out,
    rank,
    offset_similarity,
    set_similarity,
]
