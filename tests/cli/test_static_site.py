import pytest

from crawld.cli.static_site import ORIGIN, StaticSite
from crawld.model.http import Request


@pytest.mark.parametrize(
    ("name", "sent"), [("data.json", b"words"), (".env", b""), (".git/config", b"")]
)
def test_a_browser_is_not_sent_hidden_files(tmp_path, name, sent):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("words")
    site = StaticSite(tmp_path, "/", for_browser=True)

    body = site.answer(Request(f"{ORIGIN}/{name}", (), 1, 100)).payload

    assert b"".join(body) == sent
