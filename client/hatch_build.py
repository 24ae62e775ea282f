"""Adds the packages under ../proto, which the clients share with the server, to each build."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class SharedPackages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        # An unpacked source distribution holds them already, and has no ../proto.
        if not (root / "PKG-INFO").exists():
            build_data["force_include"][str(root.parent / "proto" / "nearword")] = "nearword"
