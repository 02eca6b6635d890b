"""The archive of a job that has credentials holds no token, and still replays."""

import gzip
import json
import secrets
import time
import zipfile
from collections import defaultdict
from urllib.parse import parse_qsl

import pytest

from tests.support import releases, warc
from tests.support.browser import visit
from tests.support.members import Members
from tests.support.program import job
from tests.support.rendering import rendering
from tests.support.replay import pywb, replay_web_page, replayed, search, validate
from tests.support.site import Reply, page, redirect

FORMAT_4 = "99a87f1"
APP = """<title>App {titled}</title><meta name=csrf-token content={meta}><body><script>
const t = '{inline}', u = '{unnamed}', v = '{in_header}';
const post = (body, kind) =>
    fetch('/api', {{method: 'POST', body, headers: {{'Content-Type': kind}}}})
    .then(answer => answer.text());
const json = data => post(JSON.stringify(data), 'application/json');
fetch('/me', {{headers: {{'X-V': v}}}}).then(me => Promise.all([
    json({{q: 'One', csrf: document.querySelector('meta[name=csrf-token]').content}}),
    json({{q: 'Two', auth: {{token: t}}}}),
    post('q=Three&_token=' + t, 'application/x-www-form-urlencoded'),
    json({{q: 'Four', u}}),
])).then(all => document.body.append(all.join(' '), ` (${{t}}), ${{u}}.`))</script>"""


class Private:
    """A site for members, which hands out tokens in every way that it can."""

    def __init__(self, site):
        self.members = members = Members(site, pages=0)
        self.tokens = []
        app = APP.format_map(defaultdict(self.token, titled=(meta := self.token()), meta=meta))
        zipped = {"Content-Encoding": "gzip", "Content-Type": "text/html"}
        same = gzip.compress(f"<p>The same<input name=_token value={self.token()}>".encode())
        members.pages = {
            "/": page("/app", "/moved", "/same", "/kept", text="Home"),
            "/app": Reply(body=app),
            "/me": Reply(body="{}"),
            "/same": Reply(body=same, headers=zipped),
            "/kept": page(text="Kept", headers={"ETag": '"1"'}),
            "/moved": redirect(f"/there?access_token={self.token()}"),
        }
        self._guarded = site.default
        site.default = self._answer

    def token(self):
        self.tokens.append(f"a1b2{secrets.token_hex(14)}")
        return self.tokens[-1]

    def leaked(self, *paths):
        """The tokens that are in these files, or in the bodies that they hold compressed."""
        texts = [path.read_bytes() for path in paths if path.suffix != ".gz"]
        texts += [gzip.decompress(path.read_bytes()) for path in paths if path.suffix == ".gz"]
        for record in warc.records([path for path in paths if ".warc" in path.name]):
            payload = record.block.partition(b"\r\n\r\n")[2]
            texts.append(gzip.decompress(payload) if payload.startswith(b"\x1f\x8b") else b"")
        every = [*self.tokens, *self.members.sessions]
        return [token for token in every if token.encode() in b"".join(texts)]

    def _answer(self, hit):
        reply = self._guarded(hit)
        if hit.path.startswith("/login"):
            return reply
        if hit.path == "/api":
            sent = json.loads(hit.body) if hit.body[:1] == b"{" else parse_qsl(hit.body.decode())
            reply = Reply(body=dict(sent)["q"], headers={"Content-Type": "text/plain"})
        elif hit.path.startswith("/there") and "if-none-match" not in hit.headers:
            reply = page(text="Arrived", headers={"ETag": '"1"'})
        elif "if-none-match" in hit.headers:
            reply = Reply(304)
        session = self.token()
        self.members.sessions[session] = 0
        renewals = {
            "Set-Cookie": f"session={session}; Path=/; HttpOnly",
            "X-CSRF-Token": self.token(),
            "Authentication-Info": f'nextnonce="{self.token()}"',
            "X-Whatever": self.token(),
        }
        return Reply(reply.status, reply.body, {**reply.headers, **renewals})


def unpacked(wacz):
    with zipfile.ZipFile(wacz) as file:
        file.extractall(wacz.with_suffix(""))
    return [path for path in wacz.with_suffix("").rglob("*") if path.is_file()]


@pytest.mark.parametrize("old_runs", [0, 1])
def test_no_token_is_archived_and_the_pages_replay(crawld, sites, tmp_path, old_runs):
    site = sites("127.0.0.2")
    private = Private(site)
    keys = {"outputs": ["warc", "jsonl"], "warc": {"revisits": "digest"}}
    archive = rendering(site.url(), fetch={"login": private.members.login()}, **keys)
    today = release = crawld.env
    if old_runs:  # which hid nothing, so that no later run may lean on it
        release = {**today, "PYTHONPATH": str(releases.unpack(FORMAT_4, tmp_path / "release"))}
    for number in range(2):
        crawld.env = release if number < old_runs else today
        output = crawld.crawl(archive)
        leaked = private.leaked(*output.warcs, output.path / "index.cdxj")
        assert bool(leaked) == (number < old_runs)
        warc.check(output.warcs)
        time.sleep(1 - number)  # replay tools tell captures apart by the second
    site.stop()

    crawld("export", "job", "out.wacz")

    wacz = crawld.root / "out.wacz"
    files = unpacked(wacz)
    assert private.leaked(*files) == []
    warcs = [path for path in files if ".warc" in path.name]
    warc.check(warcs)
    assert any(record.kind == "revisit" for record in warc.records(warcs)) == (not old_runs)
    if old_runs:
        return
    validate(wacz)
    with pywb(tmp_path / "pywb", [wacz], True, config="client_side_replay: true") as get:
        for path, words in [("/same", b"The same"), ("/kept", b"Kept")]:
            assert words in get("2", site.url(path))[1]
        assert (
            b"Arrived" in get("2", site.url(get("2", site.url("/moved"))[0].headers["Location"]))[1]
        )
        with visit(f"{get.collection}/{site.url('/app')}") as tab:
            tab.frame_locator("iframe").get_by_text("One Two Three Four").wait_for()
    with replay_web_page(sites(), wacz) as tab:
        search(tab, "three", "App")
        tab.get_by_role("link", name="App").click()
        replayed(tab).get_by_text("One Two Three Four").wait_for()
        for path, words in [("/same", "The same"), ("/kept", "Kept"), ("/moved", "Arrived")]:
            tab.evaluate("url => location.hash = `view=pages&url=${url}`", site.url(path))
            replayed(tab).get_by_text(words).wait_for()


def test_a_pages_token_is_hidden_in_its_assets_under_any_name(crawld, site):
    token = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"
    site["/"] = f'<meta name=csrf-token content="{token}">Home<script src=a.js></script>'
    site["/a.js"] = Reply(body=f'start("{token}")', headers={"Content-Type": "text/javascript"})
    fetch = {"auth": {"user": "reader", "password": "long-enough"}}

    output = crawld.crawl(job(site.url(), outputs=["warc"], fetch=fetch))

    stored = b"".join(gzip.decompress(path.read_bytes()) for path in output.warcs)
    assert b'start("hidden-' in stored and token.encode() not in stored
