"""Reads a table of labels and their texts."""

from collections.abc import Iterator

from nearword.index_builder.reading import table
from nearword.index_builder.reading.report import Report


def labelled_texts(lines: list[str], report: Report) -> Iterator[tuple[int, str, str]]:
    """The line number, label and text of each row.

    Both columns hold text, so nothing but its names can tell a header from a row.
    """
    delimiter = table.delimiter_of(lines)
    header: list[str] | None = None
    for number, line in enumerate(lines, 1):
        if not (cells := table.split(line, delimiter)):
            continue
        if delimiter is None:
            raise report.refusal("put a tab, semicolon or comma between each label and its text")
        if cells[-1].startswith('"') and table.opens_a_quote(line):
            raise report.refusal("a quote is not closed; a text must be on one line", number)
        if header is None:
            header = [cell.strip().lower() for cell in cells]
            if "label" in header and "text" in header:
                continue
            header = ["label", "text"]
        label, text = header.index("label"), header.index("text")
        if len(cells) <= max(label, text):
            raise report.refusal("a row needs both a label and a text", number)
        if len(cells) > len(header):
            raise report.refusal(
                f"{len(cells)} cells in a table of {len(header)} columns; quote a text that holds "
                "the delimiter, or head two of the columns label and text",
                number,
            )
        yield number, cells[label], cells[text]
