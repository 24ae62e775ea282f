"""Other people's programs, which some tests run against a server."""

import os
import shutil
import subprocess

import pytest


def missing(what):
    """Skips the test. Under CI it fails instead, so that no check goes unnoticed."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def program(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin") or missing(name)


def output(name, *arguments, **settings):
    """What the program prints. It must succeed."""
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, **settings)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def npm_install(folder, *packages):
    quietly = "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"
    output("npm", "install", "--prefix", folder, *quietly, *packages)
