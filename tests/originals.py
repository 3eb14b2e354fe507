"""Debian's LIBSVM and LIBLINEAR programs, as oracles."""

import shutil
import subprocess

import pytest


def program(name):
    """Its path. The test is skipped if it is not installed."""
    package = "liblinear-tools" if name.startswith("liblinear") else "libsvm-tools"
    return shutil.which(name) or pytest.skip(f"{name} is missing: install {package}")


def original(name, *arguments):
    """Run it, and return its standard output."""
    command = [program(name), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
