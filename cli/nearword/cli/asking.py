"""Makes a command of a query: it answers its arguments, or each line of `--from`."""

import gc
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from io import BufferedReader
from typing import TYPE_CHECKING, Any

import click

from nearword.cli import lines, options
from nearword.cli.forms import Form, cell
from nearword.cli.printing import json_line, printable, show, write
from nearword.errors import InvalidQueryError, NearwordError, UnknownWordError

if TYPE_CHECKING:
    from nearword.protocols import WordVectors

Question = list[str]

# Errors that are one question's own. Any other, such as a lost server, ends the command.
_BAD_QUESTION = (InvalidQueryError, UnknownWordError)
_BATCH_SECONDS = 0.25
_ERRORS_WITH_SUGGESTIONS = 10  # finding them takes far longer than answering a line


@dataclass(frozen=True)
class QueryCommand:
    """Decorates a function of the index, a question's arguments and the command's options."""

    usage: str
    """The arguments' names. A single name that ends in "..." takes one or more."""
    form: Form
    many: Callable[..., Sequence[Any]] | None = None
    """Answers a list of questions, with its error in the place of one that failed."""
    separate: bool = False
    """Each argument is a question of its own, and the answer has an item for each."""
    spaces: bool = False
    """The arguments are words, so spaces can part them on a line that has no tab."""
    negative_numbers: bool = False
    """An argument such as -0.5 is not taken for an option."""

    def __call__(self, ask: Callable[..., Any]) -> click.Command:
        def run(words: "WordVectors", /, **given: Any) -> None:
            question, source = list(given.pop("question")), given.pop("source")
            as_json, tsv, encoding = given.pop("as_json"), given.pop("tsv"), given.pop("encoding")
            self._check_usage(question, source is not None)
            options.one_format(as_json, tsv)

            def answer_all(questions: list[Question]) -> Sequence[Any]:
                if self.many:
                    return self.many(words, questions, **given)
                return [answer_or_error(ask, words, *each, **given) for each in questions]

            if source is not None:
                if _Pipeline(self, answer_all, as_json).run(source, encoding):
                    raise click.exceptions.Exit(1)
                return
            answer = ask(words, *question, **given)
            if not tsv:
                show(self.form.data(answer), self.form.lines(answer), as_json)
            elif self.separate:
                pairs = zip(question, answer, strict=True)
                write("".join(self.tsv([argument], [item]) for argument, item in pairs))
            else:
                write(self.tsv(question, answer))

        command = click.command(context_settings={"ignore_unknown_options": self.negative_numbers})(
            ask
        )
        shared = click.command()(
            click.argument("question", metavar=self.usage, nargs=-1)(
                options.on_words(options.pipeline(run))
            )
        )
        command.params += shared.params
        command.callback = shared.callback
        return command

    def parse(self, line: str) -> Question:
        """The arguments on a line of `--from`."""
        if " " not in self.usage and not self.spaces:
            return [line.strip()]
        parts = line.split() if self.spaces and "\t" not in line.strip() else line.split("\t")
        question = [part.strip() for part in parts if part.strip()]
        if not self.usage.endswith("...") and len(question) != len(self.usage.split()):
            raise InvalidQueryError(
                f"expected {self.usage} with tabs between them, but found {len(question)}"
            )
        return question

    def tsv(self, question: Question, answer: Any) -> str:
        # One column for any number of arguments, so that every row has the same columns.
        cells = [" ".join(question)] if self.usage.endswith("...") else question
        start = "\t".join(map(cell, cells)) + "\t"
        rows = self.form.rows(answer)
        return start + f"\n{start}".join(rows) + "\n" if rows else ""

    def _check_usage(self, question: Question, from_file: bool) -> None:
        names = self.usage.split()
        if from_file:
            if question:
                raise click.UsageError(f"Give either {self.usage} or --from.")
        elif len(question) < len(names):
            raise click.UsageError(f"Missing argument '{names[len(question)]}'.")
        elif len(question) > len(names) and not self.usage.endswith("..."):
            raise click.UsageError(f"Got unexpected extra argument ({question[len(names)]}).")


def answer_or_error(ask: Callable[..., Any], /, *arguments: Any, **given: Any) -> Any:
    try:
        return ask(*arguments, **given)
    except _BAD_QUESTION as error:
        return error


def passing_errors(items: list[Any], answer_all: Callable[[list[Any]], Iterable[Any]]) -> list[Any]:
    """Answer the items that are not errors already, and leave those in their places."""
    good = [item for item in items if not isinstance(item, NearwordError)]
    answers = iter(answer_all(good) if good else ())
    return [item if isinstance(item, NearwordError) else next(answers) for item in items]


@dataclass
class _Pipeline:
    """Answers the lines of a file in order, and writes each batch as soon as it is answered."""

    query: QueryCommand
    answer_all: Callable[[list[Question]], Sequence[Any]]
    as_json: bool
    failures: int = 0

    def run(self, source: BufferedReader, encoding: str | None) -> int:
        """Gives the number of lines that failed."""
        gc.freeze()  # or each batch's results would set off collections that visit every module
        size = 16
        for arrived in lines.arriving(source, encoding):
            while arrived:
                batch, arrived = arrived[:size], arrived[size:]
                started = time.monotonic()
                self._answer(batch)
                # A question's cost varies a thousandfold with the options. Sizing batches by time
                # keeps output flowing, and each call well within a server's deadline.
                if time.monotonic() - started > _BATCH_SECONDS:
                    size = max(1, size // 2)
                elif len(batch) == size:
                    size *= 2
        return self.failures

    def _parse(self, line: bytes) -> Question:
        return self.query.parse(lines.decoded(line))

    def _answer(self, batch: list[tuple[int, bytes]]) -> None:
        questions = [answer_or_error(self._parse, line) for _, line in batch]
        answers = passing_errors(questions, self.answer_all)
        output = []
        for (number, _), question, answer in zip(batch, questions, answers, strict=True):
            if isinstance(answer, NearwordError):
                message = self._report(number, answer)
                if self.as_json:
                    read = question if isinstance(question, list) else None
                    output.append(json_line({"line": number, "question": read, "error": message}))
            elif self.as_json:
                data = self.query.form.data(answer)
                output.append(json_line({"line": number, "question": question, "answer": data}))
            else:
                output.append(self.query.tsv(question, answer))
        write("".join(output))

    def _report(self, number: int, error: NearwordError) -> str:
        self.failures += 1
        if self.failures > _ERRORS_WITH_SUGGESTIONS and isinstance(error, UnknownWordError):
            error = UnknownWordError(error.words)
        click.echo(f"error: line {number}: {printable(str(error))}", err=True)
        return str(error)
