"""Finds the browser that the settings mean."""

import os
import platform
import shutil
from contextlib import suppress

from crawld.model.errors import Invalid
from crawld.model.settings import BrowserSettings
from crawld.model.snaps import INSTALL_CHROME, is_a_snap

NAMES = ("chromium", "chromium-browser", "google-chrome-stable", "google-chrome")


def find_browser(browser: BrowserSettings) -> str:
    """Its program's path. Raises Invalid, with the command that installs one."""
    names = [browser.path] if browser.path else NAMES
    if programs := list(filter(None, map(shutil.which, names))):
        return os.path.abspath(min(programs, key=is_a_snap))  # it starts in a folder of its own
    cause = f"browser.path {browser.path} is no program" if browser.path else "none is on PATH"
    fix = INSTALL_CHROME if _is_ubuntu() else "install it with `sudo apt install chromium`"
    raise Invalid(
        f"rendering needs Chromium, and {cause}; {fix}, or set browser.path in the settings"
    )


def _is_ubuntu() -> bool:
    with suppress(OSError):
        return platform.freedesktop_os_release()["ID"] == "ubuntu"
    return False
