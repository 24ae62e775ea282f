"""Runs the code of docs/recipes.md on GloVe, through a real server."""

import ast
import os
import re
import shutil
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/recipes.md"


def test_the_recipes(glove_folder, serve, tmp_path, monkeypatch, capsys):
    # Other tests share the index, so the sets go into a copy.
    shutil.copytree(glove_folder, tmp_path / "glove", copy_function=os.link)
    monkeypatch.chdir(tmp_path)
    setup, *recipes = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    on_glove = [code for code in recipes if "127.0.0.1:50051" in code]
    exec(setup, {})
    address = serve(tmp_path / "glove").address

    def output(code):
        exec(code.replace("127.0.0.1:50051", address), {})
        return capsys.readouterr().out.splitlines()

    (expansion,), categories, tickets, game = map(output, on_glove)

    cheap, hotels, stop_word, _ = ast.literal_eval(expansion)
    assert {"Cheap", "inexpensive"} <= set(cheap)
    assert hotels[0] == "hotels"
    assert len(hotels) > 1
    assert stop_word == ["in"]
    found = [line.split(": ")[1] for line in categories]
    assert found == ["Running Shoes", "Kitchen Appliances", "no category"]
    assert [line.split(": ")[1] for line in tickets] == ["Billing", "Login", "Triage", "Triage"]
    piano, misspelt, sea, right = game
    assert int(sea.split()[-1]) < 10 < 1000 < int(piano.split()[-1])
    assert "river" in misspelt
    assert right == "OCEAN is right"
