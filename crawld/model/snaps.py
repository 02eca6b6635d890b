"""Ubuntu's Chromium is a snap, which needs privileges that the service does not have."""

import os
from contextlib import suppress

INSTALL_CHROME = (
    "the service cannot start a snap, such as Ubuntu's Chromium, so download Google Chrome and run "
    "`sudo apt install ./google-chrome-stable_current_amd64.deb`"
)


def is_a_snap(program: str) -> bool:
    """It is a link to snap's launcher, or the script by which `apt` stands in for one."""
    with suppress(OSError), open(program, "rb") as file:
        return os.path.realpath(program).endswith("/snap") or b"/snap/bin/" in file.read(4096)
    return False
