"""What a tab waits for, and what it keeps. No request leaves it: the tests answer them all."""

import re

import gevent
import pytest

from crawld.model.rendering import Page
from crawld.render.browsers import Browsers, Launch
from tests.support import outside
from tests.support.samples import response

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def show():
    """Renders pages one after another, in one tab while that lasts, and returns the document."""
    launch = Launch(outside.program("chromium"), sandbox=False)
    pool = Browsers()

    def show(html, url="https://a.test/", answer=lambda _: None, cookies=(), draws=False):
        given = response(200, html.encode())
        page = Page(url, given, "utf-8", "crawld", list(cookies), None, False)
        tab = pool.take(1, launch, draws)
        rendered = None
        try:
            with gevent.Timeout(60):
                rendered = gevent.spawn(tab.render, page, answer).get()
        finally:
            pool.give_back(tab, is_sound=rendered is not None)
        return rendered.html.decode()

    yield show
    pool.close()


# With so much text beside it, nothing but the mechanism itself can bring the page's own.
PAGE = """<style>@keyframes fade {to {opacity: 0}} #box {transition: opacity .3s}</style>
    <p>%s</p><div id=box>Box</div><output id=app></output>
    <script>const say = text => app.append(text), done = () => say('Here'); %s</script>"""
FADE = "box.animate({opacity: 0}, 800)"
WAYS = {
    "finished": f"{FADE}.finished.then(done)",
    "onfinish": f"{FADE}.onfinish = done",
    "one after another": f"{FADE}.finished.then(() => {FADE}.finished).then(done)",
    "transitionend": """box.ontransitionend = e => e.propertyName == 'opacity' && done();
        requestAnimationFrame(() => requestAnimationFrame(() => box.style.opacity = 0))""",
    "animationend": "box.style.animation = 'fade 1s .5s'; document.onanimationend = done",
    "in a shadow root": """const root = box.attachShadow({mode: 'open'});
        root.innerHTML = '<style>@keyframes a {} p {animation: a 1s}</style><p>';
        root.lastChild.onanimationend = done""",
    "spinner": "box.style.animation = 'fade 1s infinite'; box.onanimationend = done; done()",
    "carousel": f"const turn = () => {FADE}.finished.then(turn); turn(); done()",
    "cancelled": f"const a = {FADE}; a.onfinish = done; setTimeout(() => done(a.cancel()), 100)",
    "view transition": "document.startViewTransition(() => {}).finished.then(done)",
    "view update": "document.startViewTransition({update: done})",
    "onload": "Object.assign(new Image(), {onload: done, src: '/a.png'})",
    "decode": "Object.assign(new Image(), {src: '/b.png'}).decode().then(done)",
    "fonts": "document.fonts.ready.then(done)",
    "lock": "navigator.locks.request('a', () => new Promise(() => setTimeout(done, 900)))",
    "crypto": """crypto.subtle.generateKey({name: 'ECDH', namedCurve: 'P-256'}, true, ['deriveKey'])
        .then(keys => crypto.subtle.exportKey('raw', keys.publicKey)).then(done)""",
    "wasm": "WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0])).then(done)",
    "blob": "new Blob(['a']).text().then(done)",
    "reader": "Object.assign(new FileReader(), {onload: done}).readAsText(new Blob(['a']))",
    "bitmap": "createImageBitmap(new ImageData(1, 1)).then(done)",
    "estimate": "navigator.storage.estimate().then(done)",
    "permission": "navigator.permissions.query({name: 'geolocation'}).then(done)",
    "scheduler": "scheduler.postTask(done, {priority: 'background'})",
}


def said(show, code, **keys):
    html = show(PAGE % ("word " * 60, code), **keys)
    return re.search(r'<output id="app">(.*?)</output>', html)[1]


@pytest.mark.parametrize("way", WAYS)
def test_what_a_page_waits_for_comes_and_only_once(show, way):
    assert said(show, WAYS[way]) == "Here"


@pytest.mark.parametrize("way", ["onfinish", "transitionend", "animationend"])
def test_a_frame_that_is_drawn_ends_no_animation_again(show, way):
    code = f"new ResizeObserver(() => {{}}).observe(box); {WAYS[way]}"

    assert said(show, code, draws=True) == "Here"


def test_a_page_that_is_no_secure_context_is_waited_for_too(show):
    assert said(show, WAYS["reader"], url="http://a.test/") == "Here"


def test_a_closed_shadow_root_is_read(show):
    code = "app.attachShadow({mode: 'closed'}).append('By a ' + 'script')"
    declared = "<div><template shadowrootmode=closed>Declared</template></div>"

    html = show(f"{declared}<div id=app></div><script>{code}</script>")

    assert "By a script" in html
    assert "Declared" in html


LEAVES = {
    "another path": "document.cookie = 'left=1; path=/next'",
    "a deletion": "document.cookie = 'given=; max-age=0; path=/'",
    "cookie store": "cookieStore.set({name: 'left', value: '1', path: '/next'})",
    "a response": "fetch('/sets')",
    "a name": "name = 'left'",
    "a late redirect": "localStorage.left = 1; document.body.innerHTML = '';"
    "setTimeout(() => location = '/away', 2000)",
    "without rest": """const {port1, port2} = new MessageChannel();
        port1.onmessage = () => port2.postMessage(localStorage.left = document.cookie = 'left=1');
        setTimeout(port1.onmessage, 4990)""",
    "a frame": "box.innerHTML = '<iframe src=//b.a.test/frame></iframe>'",
    "a frame's database": "box.innerHTML = '<iframe></iframe>'; frames[0].indexedDB.open('left')",
}


@pytest.mark.parametrize("left", LEAVES)
def test_a_page_leaves_no_cookie_and_no_storage_to_the_next(show, left):
    def answer(request):
        reply = response(200, b"<script>localStorage.left = 1</script>")
        reply.headers["set-cookie"] = ["left=1; Domain=a.test; Path=/next"]
        return reply

    report = """indexedDB.databases().then(all =>
        say([document.cookie, name, localStorage.length, all.length]))"""
    cookies = [("given", "1")]
    url = "https://b.a.test/next" if left == "a frame" else "https://a.test/next"
    show(PAGE % ("word " * 60, LEAVES[left]), answer=answer, cookies=cookies)

    assert said(show, report, url=url, cookies=cookies) == "given=1,,0,0"
