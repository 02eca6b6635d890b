"""Public test suites, which are not part of this project.

They are looked for in $CRAWLD_CONFORMANCE, or in ../shared/conformance beside the checkout; see
docs/standards.md. The URLs in them are strings, and are never requested.
"""

import os
from pathlib import Path

import pytest


def suite(name):
    default = Path(__file__).parents[3] / "shared" / "conformance"
    folder = Path(os.environ.get("CRAWLD_CONFORMANCE", default), name)
    if not folder.is_dir():
        pytest.skip(f"needs the {name} test data; see docs/standards.md")
    return folder
