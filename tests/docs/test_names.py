"""What the manual names exists: pages, headings, commands, options and methods."""

import re

import click

from nearword.cli import nearword
from nearword.server.methods import METHODS
from tests.docs.pages import ROOT, blocks, every_page, prose

# Options of pip, rsync and gunicorn, and of the benchmarks.
OTHER_OPTIONS = {"--force-reinstall", "--delete", "--preload", "--baseline", "--parts", "--data"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(command):
    """Those of the command and its subcommands."""
    parameters = command.get_params(click.Context(command))
    own = {name for each in parameters for name in each.opts + each.secondary_opts}
    return own.union(*map(options, getattr(command, "commands", {}).values()))


def snippets(page):
    """The page's inline code, and each line of its shell blocks, whether or not they are run."""
    text = page.read_text("utf-8")
    shell = "".join(block.code for block in blocks(text) if block.language == "sh")
    lines = [line.partition(" #")[0] for line in shell.replace("\\\n", "").splitlines()]
    return re.findall(r"`([^`]+)`", prose(text)) + lines


@every_page
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page.read_text("utf-8"))):
        path, _, anchor = link.partition("#")
        target = page.parent / (path or page.name)
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


@every_page
def test_commands_and_options_exist(page):
    unknown = []
    for snippet in snippets(page):
        call = re.search(r"(?:^|[|&] )nearword ([a-z][\w-]*)([^|&]*)", snippet)
        first = snippet.partition(" ")[0]
        if call and call[1] not in nearword.commands:
            unknown.append(snippet)
            continue
        if call:
            known, rest = options(nearword.commands[call[1]]), call[2]
        elif first in nearword.commands:
            known, rest = options(nearword.commands[first]), snippet
        elif first.startswith("--"):
            known, rest = options(nearword) | OTHER_OPTIONS, snippet
        else:
            continue
        if set(re.findall(r"(?<!\S)--[a-z][\w-]*", rest)) - known:
            unknown.append(snippet)
    assert not unknown


def test_the_table_of_methods_is_the_servers():
    page = (ROOT / "docs/other-languages.md").read_text("utf-8")
    table = page.partition("\n## Method names\n")[2].partition("\n#")[0]
    listed = re.findall(r"\| `([A-Z]\w+)` \| `(\w+)`", table)
    assert sorted(listed) == sorted((name, row.python_name) for name, row in METHODS.items())
