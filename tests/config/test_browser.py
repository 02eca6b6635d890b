import platform

import pytest

from crawld.config.browser import find_browser
from crawld.model.errors import Invalid
from crawld.model.settings import BrowserSettings


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))

    def install(name, script=""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
        return str(tmp_path / name)

    return install


def test_a_snap_is_used_only_where_there_is_no_other_browser(install, tmp_path):
    (tmp_path / "chromium").symlink_to(install("snap"))
    install("chromium-browser", 'exec /snap/bin/chromium "$@"')
    assert find_browser(BrowserSettings()) == str(tmp_path / "chromium")

    chrome = install("google-chrome")
    assert find_browser(BrowserSettings()) == chrome


@pytest.mark.parametrize(("system", "advice"), [("ubuntu", "./google-c"), ("debian", "chromium")])
def test_the_advice_fits_the_system(install, monkeypatch, system, advice):
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: {"ID": system})

    with pytest.raises(Invalid, match=f"sudo apt install {advice}"):
        find_browser(BrowserSettings())
