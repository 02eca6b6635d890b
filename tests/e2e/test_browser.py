"""No request escapes the browser, no page harms another, and no browser outlives crawld."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from tests.support import outside
from tests.support.feeds import feed
from tests.support.program import job, wait_until
from tests.support.rendering import (
    SHOW_DATA,
    browser_processes,
    command_of,
    rendering,
    script,
    shell,
    showing,
)
from tests.support.site import Reply, page, redirect

# Chromium's own checks of loopback would let a leak pass for none, so both cases go without them.
UNCHECKED = "s/--disable-features=/&LocalNetworkAccessChecks,BlockInsecurePrivateNetworkRequests,/"
UNPROTECTED = "s/~NOTFOUND/&, EXCLUDE 127.0.0.2/; s/--webrtc-ip/--unknown/"
TEXT = " ".join(["Words"] * 100)  # a short page that lacks its data would count as failed
ADD = "const add = html => app.insertAdjacentHTML('beforeend', html)"
LEAKS = {
    "websocket": "new WebSocket('ws://THERE/websocket')",
    "worker": "new Worker('/fetches.js?worker')",
    "shared": "new SharedWorker('/fetches.js?shared')",
    "frame": "add('<iframe src=http://THERE/frame></iframe>')",
    "prefetch": "add('<link rel=prefetch href=http://THERE/prefetch>')",
    "redirect": "fetch('/leads-away')",
    "webrtc": """const peer = new RTCPeerConnection({iceServers: [{urls: 'stun:UDP'}]});
        peer.createDataChannel('x'); peer.setLocalDescription()""",
}
NEVER_MADE = {
    "service": "navigator.serviceWorker.register('/fetches.js?service')",
    "popup": "open('http://THERE/popup')",
    "beacon": "navigator.sendBeacon('http://THERE/beacon')",
}


@pytest.fixture
def wrapped():
    """Makes a program that anyone can run, and that gives Chromium its flags as sed edits them."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)

        def wrapped(edits, more=""):
            path = Path(folder, "chromium")
            edit = f'for flag; do shift; set -- "$@" "$(echo "$flag" | sed \'{edits}\')"; done'
            path.write_text(f'#!/bin/sh\n{edit}\nexec {outside.program("chromium")} {more} "$@"\n')
            path.chmod(0o755)
            return path

        yield wrapped


@pytest.mark.parametrize("protected", [True, False])
def test_no_request_escapes_and_each_would_without_the_protection(
    crawld, sites, protected, wrapped
):
    site, there = sites(), sites("127.0.0.2")
    wrapper = wrapped(UNCHECKED if protected else f"{UNCHECKED}; {UNPROTECTED}")
    allowed = ["127.0.0.1/32"] if protected else ["127.0.0.0/8"]
    crawld.configure(browser={"path": str(wrapper)}, network={"allow": allowed})
    site["/leads-away"] = redirect(there.url("/redirect"))
    site["/slow"] = Reply(delay=0.5)  # real time, for what virtual time does not wait for
    for name in ("worker", "shared", "service"):
        site[f"/fetches.js?{name}"] = script(f"fetch('{there.url(f'/{name}')}')")
    ways = LEAKS | NEVER_MADE if protected else LEAKS
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.2", 0))
        for name, code in ways.items():
            code = code.replace("THERE", f"127.0.0.2:{there.port}")
            code = code.replace("UDP", f"127.0.0.2:{udp.getsockname()[1]}")
            lingers = "for (let n = 1; n < 5; n++) setTimeout(() => fetch('/slow'), n * 1000)"
            site[f"/{name}"] = shell(f"{ADD}; add('{TEXT}'); {lingers}; {code}")
        seeds = [site.url(f"/{name}") for name in ways]
        keys = {"outputs": ["jsonl", "warc"], "politeness": {"per_host": 8}}
        pages = crawld.crawl(rendering(*seeds, **keys)).pages
        udp.setblocking(False)
        reached = {path.lstrip("/") for path in there.paths()}
        with contextlib.suppress(BlockingIOError):
            udp.recv(1000)
            reached.add("webrtc")

    assert {pages[f"/{name}"]["text"] for name in ways} == {TEXT}
    assert reached == (set() if protected else set(LEAKS))


def test_another_sites_frame_gets_none_of_the_runs_credentials(crawld, sites):
    site, other = sites(), sites("127.0.0.2")
    frame = f"<iframe src={other.url()}></iframe>"
    site["/"] = shell("fetch('/own')", f"Here{frame}", headers={"Set-Cookie": "a=1; HttpOnly"})
    site["/own"] = lambda hit: wait_until(lambda: site.hits("/api")) and "Done"
    other["/"] = shell(f"fetch('{site.url('/api')}')", f"<script src={site.url('/a.js')}></script>")

    keys = {"fetch": {"headers": {"X-Key": "k"}}, "politeness": {"per_host": 4}}
    crawld.crawl(rendering(site.url(), **keys))

    given = {hit.path: {"cookie", "x-key"} & hit.headers.keys() for hit in site.log}
    assert given["/own"] == {"cookie", "x-key"}
    assert given["/api"] == given["/a.js"] == set()


def folder_of(processes):
    line = next(line for line in processes.values() if "--user-data-dir=" in line)
    return Path(line.partition("--user-data-dir=")[2].split()[0]).parent


def test_a_page_reads_no_file_and_saves_none(crawld, site, tmp_path):
    secret = tmp_path / "secret.js"
    secret.write_text("app.append('leaked')")
    release = threading.Event()
    site["/file"] = shell(
        f"fetch('file://{secret}').then(() => app.append('leaked'), () => app.append('No'))",
        body=f'<script src="file://{secret}"></script><iframe src="file://{secret}"></iframe>',
    )
    site["/download"] = shell(
        "a.href = URL.createObjectURL(new Blob(['x'])); a.click(); fetch('/wait')",
        body="<a id=a download=loot.bin>Save</a>",
    )
    site["/wait"] = Reply(wait_for=release)
    crawld.serve()
    crawld.drop(rendering(site.url("/file"), site.url("/download")))
    wait_until(lambda: site.hits("/wait"))
    release.set()

    assert crawld.wait_for().pages["/file"]["text"] == "No"
    home = folder_of(browser_processes(crawld.daemon.pid))
    assert (home / "profile").is_dir()
    assert list(home.rglob("loot*")) + list(home.rglob("*.crdownload")) == []


TROUBLES = {
    "loop": "for (;;) {}",
    "heap": "const all = []; for (;;) all.push(new Array(1e6).fill(1.5))",
    "buffers": "const all = []; for (;;) all.push(new Uint8Array(5e7).fill(1))",
    "dialogs": "for (;;) alert(1)",
    "requests": "(async () => { for (let n = 0; ; n++) await fetch('/more?' + n) })()",
    "lost-script": "document.write('<script src=/404></' + 'script>')",
    "broken-data": "fetch('/500').finally(() => app.append('Something went wrong'))",
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_troubled_page_costs_only_itself_and_leaves_the_feed_alone(crawld, site, trouble):
    site["/"] = page("/bad", "/good")
    site["/bad"] = showing("Good content")
    site["/good"] = [showing("One"), showing("Two")]
    site["/500"] = Reply(500)
    limits = {"timeout": "8s", "max_requests": 20}
    spec = rendering(site.url(), render=limits, fetch={"retries": 0}, outputs=["jsonl", "changes"])
    crawld.crawl(spec)

    site["/bad"] = shell(TROUBLES[trouble], body="Plain words")
    output = crawld.crawl(spec)

    bad = output.pages["/bad"]
    assert (bad["outcome"], bad["error"], bad["rendered"]) == ("fetched", "render", False)
    assert bad["text"] == "Plain words"
    assert feed(output) == {"/good": "changed"}
    assert sum(path.startswith("/more") for path in site.paths()) <= 20


def test_the_manager_kills_a_stuck_renderer_while_other_jobs_go_on(crawld, sites):
    site, plain = sites(), sites("127.0.0.2")
    site["/"] = shell("for (;;) {}")
    plain["/"] = page(text="Plain")
    crawld.serve()
    crawld.drop(rendering(site.url(), render={"timeout": "10s"}))

    def busy():
        return [w for w in crawld.json("workers") if w["pool"] == "renderer" and w["item"]]

    assert wait_until(busy)[0]["item"] == site.url()
    crawld.drop(job(plain.url(), name="plain"))
    crawld.wait_for("plain")
    assert crawld.wait_for().pages["/"]["error"] == "render"
    assert crawld.metric("crawld_worker_kills_total", pool="renderer") == 1
    wait_until(lambda: crawld.metric("crawld_worker_respawns_total", pool="renderer") == 1)


@pytest.fixture
def held(crawld, site):
    """The daemon, with a page in the browser until this event is set."""
    release = threading.Event()
    site["/"] = shell(SHOW_DATA)
    site["/data"] = Reply(body="Here", wait_for=release)
    crawld.serve()
    crawld.drop(rendering(site.url()))
    wait_until(lambda: site.hits("/data"))
    return release


def test_a_page_whose_browser_crashes_gets_a_new_one(crawld, held):
    os.kill(min(browser_processes(crawld.daemon.pid)), signal.SIGKILL)
    held.set()

    assert crawld.wait_for().pages["/"]["text"] == "Here"


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_the_browser_ends_with_the_daemon_and_the_page_is_not_lost(crawld, held, how):
    processes = browser_processes(crawld.daemon.pid)
    os.kill(min(processes), signal.SIGSTOP)  # so that it cannot end by its own wish

    crawld.stop(how)

    wait_until(lambda: not any(map(command_of, processes)))
    wait_until(lambda: not folder_of(processes).exists())
    held.set()
    assert crawld.serve().wait_for().pages["/"]["text"] == "Here"


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: values.split() for name, _, values in (line.partition(":") for line in lines)}


@pytest.mark.parametrize("case", ["usual", "no sandbox", "private program"])
def test_roots_browser_is_as_confined_as_it_can_be(crawld, site, wrapped, case):
    if os.geteuid() != 0 or subprocess.call(["unshare", "--user", "true"], user=65534):
        pytest.skip("needs root, and a kernel that gives ordinary users namespaces")
    crawld.root.chmod(0o700)
    crawld.env["TMPDIR"] = str(crawld.root)
    if case == "no sandbox":
        none = wrapped("", "--disable-namespace-sandbox --disable-setuid-sandbox")
        crawld.configure(browser={"path": str(none)})
    elif case == "private program":
        crawld.configure(browser={"path": str(shutil.copy(wrapped(""), crawld.root))})
    site["/"] = showing("Here")
    crawld.serve()
    crawld.drop(rendering(site.url()))
    assert crawld.wait_for().pages["/"]["text"] == "Here"

    processes = browser_processes(crawld.daemon.pid)
    tabs = [status_of(pid) for pid, line in processes.items() if "--type=renderer" in line]
    main = status_of(min(processes))
    ids = {each for status in (main, *tabs) for each in status["Uid"] + status["Gid"]}
    assert ids == {"0" if case == "private program" else "65534"}
    assert int(main["CapEff"][0], 16) == 0
    assert case == "private program" or main["Groups"] == []
    has_namespace = {len(tab["NSpid"]) > len(main["NSpid"]) for tab in tabs}
    assert has_namespace == {case != "no sandbox"}
    assert case == "no sandbox" or ["2"] in [tab["Seccomp"] for tab in tabs]
    assert ("without its sandbox" in crawld.log) == (case == "no sandbox")
    assert ("runs as root" in crawld.log) == (case == "private program")
    crawld.stop(signal.SIGKILL)
    wait_until(lambda: not any(map(command_of, processes)) and not folder_of(processes).exists())


def test_a_page_that_says_it_is_loading_gives_its_text_or_is_empty(crawld, site):
    image = "app.append(Object.assign(new Image(), {%s}))"
    ways = {
        "/late": "setTimeout(show, 20000)",
        "/error": image % "onerror: show, src: '/none.png'",
        "/size": image % "onload() { this.width == 7 && show() }, src: '/7.svg'",
        "/lazy": image % "loading: 'lazy', onload: show, src: '/7.svg?lazy'",
        "/font": "new FontFace('a', 'url(/a.woff)').load().catch(show)",
        "/unfetched": image % "onload: show, src: '/unfetched.png'",
        "/never": "fetch",
    }
    svg = "<svg xmlns='http://www.w3.org/2000/svg' width='7' height='7'/>"
    site["/7.svg"] = site["/7.svg?lazy"] = Reply(
        body=svg, headers={"Content-Type": "image/svg+xml"}
    )
    menu = f"<nav>{'<a href=/late>Teas of the world</a> ' * 20}</nav>"
    for path, way in ways.items():
        code = f"const show = () => app.textContent = 'Here'; {way}; () => fetch()"
        site[path] = Reply(body=f"{menu}<div id=app>Loading</div><script>{code}</script>")

    pages = crawld.crawl(rendering(*map(site.url, ways), content="markdown")).pages

    assert (pages["/never"]["rendered"], pages.pop("/never")["warning"]) == (True, "empty")
    assert [path for path, each in pages.items() if "Here" not in each["markdown"]] == []
    assert {each["warning"] for each in pages.values()} == {None}
    assert site.hits("/unfetched.png") == []


def test_a_pause_calls_a_page_off_and_it_is_rendered_afterwards(crawld, site):
    site["/"] = shell(SHOW_DATA)
    site["/data"] = "Here"
    crawld.serve()
    crawld.drop(rendering(site.url(), politeness={"delay": "1h", "robots": False}))
    wait_until(lambda: browser_processes(crawld.daemon.pid))
    wait_until(lambda: crawld.metric("crawld_workers", pool="renderer", state="wait"))

    crawld("pause", "job")
    wait_until(lambda: crawld.metric("crawld_workers", pool="renderer", state="idle") == 2)
    crawld.drop(rendering(site.url(), politeness={"robots": False}))
    crawld("resume", "job")

    assert crawld.wait_for().pages["/"]["text"] == "Here"


def test_where_no_code_may_be_compiled_the_error_names_the_drop_in(crawld, site):
    forbid = "import ctypes, os, sys; ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) and sys.exit(77)"
    then = "os.execv(sys.argv[1], sys.argv[1:])"
    crawld.command = [sys.executable, "-c", f"{forbid}; {then}", *crawld.command]
    site["/"] = showing("Here")

    done = crawld("run", crawld.job_file(rendering(site.url())), status=None)

    if done.returncode == 77:
        pytest.skip("this kernel lacks PR_SET_MDWE, which MemoryDenyWriteExecute uses")
    assert "may not compile code; under systemd, `scripts/install --browser`" in done.stderr


def test_a_browser_that_does_not_start_under_systemd_names_the_drop_in(crawld, site):
    site["/"] = showing("Here")
    crawld.configure(browser={"path": "false"})
    crawld.env["INVOCATION_ID"] = "1"

    done = crawld("run", crawld.job_file(job(site.url(), render={"when": "needed"})), status=1)

    assert "scripts/install --browser" in done.stderr
    assert crawld.output().pages["/"]["error"] == "render"
