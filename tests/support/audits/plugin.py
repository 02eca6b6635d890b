"""A plug-in that takes a field, items and links from a comment in each page of `pages.py`."""

import json
import os
import re
import signal
from pathlib import Path

VICTIM = "victim"  # a file in the daemon's folder, by which it asks to be killed from here


def read_fields(page):
    _kill_daemon_if_asked()
    state = _state_of(page)
    page.fields.update(state.get("fields", {}))
    for url in state.get("next", ()):
        page.follow(url)


def read_stock(page):
    for item in _state_of(page).get("stock", ()):
        page.add_item("stock", item)


def _state_of(page):
    found = re.search(rb"<!-- state (.*?) -->", page.body)
    return json.loads(found[1]) if found else {}


def _kill_daemon_if_asked():
    daemon = os.getppid()
    if Path(f"/proc/{daemon}/cwd/{VICTIM}-{daemon}").exists():
        os.kill(daemon, signal.SIGKILL)
