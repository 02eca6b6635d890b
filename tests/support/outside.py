"""Programs and data from outside the project. Without them a test skips, but fails in CI."""

import os
import shutil
from pathlib import Path

import pytest


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def program(name, package=None):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or missing(f"{name} (Debian package {package or name})")


def folder(path, package):
    return Path(path) if Path(path).is_dir() else missing(f"Debian package {package}")
