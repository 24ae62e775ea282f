"""The commands that list an index's versions, and choose the current one."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nearword.cli import options
from nearword.cli.printing import show, show_info

if TYPE_CHECKING:
    from nearword.index_builder.listing import VersionInfo

force = click.option(
    "--force", is_flag=True, help="Allow a new dimension, or the loss of over a tenth of the words."
)
keep = click.option(
    "--keep",
    type=options.COUNT,
    default=3,
    metavar="N",
    help="How many versions stay on disk, with the current one. Staged ones are counted apart.",
)


@click.command()
@click.argument("index", type=options.PATH)
@options.as_json
def versions(index: Path, as_json: bool) -> None:
    """List the versions of INDEX, oldest first.

    Each is current, staged (waiting for `promote`), served (`rollback` can return to it) or
    rejected (rolled back from).
    """
    from nearword import index_builder

    found = index_builder.versions(index)
    facts = [asdict(each) | {"time": each.time and each.time.isoformat()} for each in found]
    show(facts, _table(found), as_json)


@click.command()
@click.argument("index", type=options.PATH)
@click.option("--version", type=options.COUNT, metavar="N", help="This version, in any state.")
@click.option(
    "--from",
    "source",
    type=options.PATH,
    metavar="FOLDER",
    help="Install the current version of another index folder, and its word sets.",
)
@force
@keep
@options.as_json
def promote(index: Path, as_json: bool, **settings: Any) -> None:
    """Verify the newest staged version of INDEX, and make it current.

    A server on INDEX changes to it by itself.
    """
    if settings["version"] and settings["source"]:
        raise click.UsageError("Give --version or --from, not both.")
    from nearword import index_builder

    show_info(index_builder.promote(index, **settings), as_json)


@click.command()
@click.argument("index", type=options.PATH)
@options.as_json
def rollback(index: Path, as_json: bool) -> None:
    """Return INDEX, and any server on it, to the version that was served before.

    No later rollback returns to the version that this one leaves.
    """
    from nearword import index_builder

    show_info(index_builder.rollback(index), as_json)


def _table(found: list["VersionInfo"]) -> Iterator[str]:
    rows = [("version", "state", "time (UTC)", "words", "dimension", "disk", "source")]
    for each in found:
        time = f"{each.time:%Y-%m-%d %H:%M:%S}" if each.time else "-"
        content = "-", "-", "-", "(damaged or incomplete)"
        if each.bytes is not None:
            disk = f"{each.bytes / 1e6:,.1f} MB"
            content = f"{each.size:,}", f"{each.dimension:,}", disk, str(each.source)
        rows.append((str(each.number), each.state, time, *content))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, "><<>>><", widths, strict=True)
        yield "  ".join(f"{cell:{side}{width}}" for cell, side, width in cells).rstrip()


COMMANDS = [promote, rollback, versions]
