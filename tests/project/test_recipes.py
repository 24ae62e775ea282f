"""Checks what the code of docs/recipes.md prints on all of GloVe, through a real server."""

import ast
import os
import shutil

from tests.docs.pages import ROOT, blocks

PAGE = ROOT / "docs/recipes.md"


def test_the_recipes(glove_folder, serve, tmp_path, monkeypatch, capsys):
    # Other tests share the index, so the sets go into a copy.
    shutil.copytree(glove_folder, tmp_path / "glove", copy_function=os.link)
    monkeypatch.chdir(tmp_path)
    page = blocks(PAGE.read_text("utf-8"))
    setup, *recipes = [block.code for block in page if block.language == "python"]
    (shown,) = [block.code for block in page if block.language == "text"]
    on_glove = [code for code in recipes if "127.0.0.1:50051" in code]
    exec(setup, {})
    address = serve(tmp_path / "glove").address

    def output(code):
        exec(code.replace("127.0.0.1:50051", address), {})
        return capsys.readouterr().out.splitlines()

    expansion, categories, tickets, game = map(output, on_glove)

    assert expansion == shown.splitlines()
    cheap, typo, stop_word, number, _ = map(ast.literal_eval, expansion)
    assert {"Cheap", "inexpensive"} <= set(cheap)
    assert typo[:2] == ["hotles", "hotels"]
    assert "hotel" in typo
    assert stop_word == ["for"]
    assert number == ["15"]
    found = [line.split(": ")[1] for line in categories]
    assert found == ["Running Shoes", "Kitchen Appliances", "no category"]
    assert [line.split(": ")[1] for line in tickets] == ["Billing", "Login", "Triage", "Triage"]
    piano, misspelt, sea, right = game
    assert int(sea.split()[-1]) < 10 < 1000 < int(piano.split()[-1])
    assert "river" in misspelt
    assert right == "OCEAN is right"
