"""What crawld itself runs in a page."""

from crawld.model.rendering import DISPLAY
from crawld.model.shells import MOST_BESIDE_A_NOTICE, SITE_PARTS

# No frames are drawn, so timers do their work: they call what waits for one, and end animations.
_WITHOUT_FRAMES = """{
    const {setTimeout, setInterval, clearTimeout} = window;
    const idle = {didTimeout: false, timeRemaining: () => 50};
    window.requestAnimationFrame = call => setTimeout(() => {
        call(performance.now());
        setTimeout(look);
    }, 16);
    window.requestIdleCallback = call => setTimeout(() => call(idle), 1);
    window.cancelAnimationFrame = window.cancelIdleCallback = timer => clearTimeout(timer);

    const drop = event => event.isTrusted && event.stopImmediatePropagation();
    const tell = (animation, when) => {
        const {transitionProperty: propertyName, animationName, effect} = animation;
        const elapsedTime = when === "end" ? effect.getComputedTiming().activeDuration / 1000 : 0;
        const pseudoElement = effect.pseudoElement ?? "";
        const about = {bubbles: true, propertyName, animationName, elapsedTime, pseudoElement};
        if (propertyName)
            effect.target?.dispatchEvent(new TransitionEvent(`transition${when}`, about));
        if (animationName)
            effect.target?.dispatchEvent(new AnimationEvent(`animation${when}`, about));
    };
    const timed = new WeakSet();
    const end = animation => {
        timed.delete(animation);
        if (!["running", "finished"].includes(animation.playState)) return;
        animation.finish();
        animation.dispatchEvent(new AnimationPlaybackEvent("finish"));
        tell(animation, "end");
    };
    const time = animation => {
        if (timed.has(animation) || animation.playState !== "running") return;
        timed.add(animation);
        if (animation.timeline !== document.timeline) return;  // it goes by scrolling
        animation.addEventListener("finish", drop, true);
        tell(animation, "start");
        const {currentTime, playbackRate: rate, effect} = animation;
        const left = ((rate < 0 ? 0 : effect.getComputedTiming().endTime) - currentTime) / rate;
        if (left < 1e9) setTimeout(end, left, animation);
    };
    // Asking also brings styles up to date, as a frame would, which is what starts a transition.
    const lookIn = root => root.getAnimations().forEach(time);
    const look = () => lookIn(document);
    const roots = [];
    const takeOver = root => ["animation", "transition"].forEach(kind => {
        for (const when of ["start", "end"]) root.addEventListener(kind + when, drop, true);
    });
    takeOver(window);
    addEventListener("DOMContentLoaded", () => setTimeout(look));
    setInterval(look, 50);
    setInterval(() => roots.forEach(lookIn), 250);

    const {animate, attachShadow} = Element.prototype;
    Element.prototype.animate = function (...how) {
        const animation = animate.apply(this, how);
        time(animation);
        return animation;
    };
    Element.prototype.attachShadow = function (how) {
        const root = attachShadow.call(this, {...how, mode: "open"});  // a reader sees into any
        takeOver(root);
        roots.push(root);
        return root;
    };
    Document.prototype.startViewTransition = how => {
        const done = Promise.resolve().then(how?.update ?? how).then(() => {});
        const types = new Set(how?.types);
        return {updateCallbackDone: done, ready: done, finished: done, types, skipTransition() {}};
    };
    HTMLImageElement.prototype.decode = async function () {
        if (!this.complete) await new Promise(go => {
            for (const name of ["load", "error"]) this.addEventListener(name, go, {once: true});
        });
        if (!this.naturalWidth) throw new DOMException("It cannot be decoded", "EncodingError");
    };
}"""

# It notes what the page uses that virtual time knows nothing of.
_WATCHING = """{
    // What it would send as it leaves would pass for the next page's request.
    for (const name of ["beforeunload", "pagehide", "unload", "visibilitychange"])
        addEventListener(name, event => event.stopImmediatePropagation(), true);

    let uses = {started: 0, pending: 0};
    try {
        uses = top.crawldUses ?? uses;  // a frame of its own origin has the same storage
    } catch {}
    Object.defineProperty(window, "crawldUses", {value: uses});
    const watch = (note, owner, ...names) => {
        for (const name of names.filter(name => owner?.[name])) {
            owner[name] = new Proxy(owner[name], {
                apply: (...call) => note(Reflect.apply(...call)),
                construct: (...call) => note(Reflect.construct(...call)),
            });
        }
    };
    const frames = result => (uses.frames ||= window === top, result);
    const scrolls = result => (uses.scrolls ||= window === top, result);
    const observed = new Set();
    watch(result => scrolls(frames(result)), IntersectionObserver.prototype, "observe");
    IntersectionObserver.prototype.observe = new Proxy(IntersectionObserver.prototype.observe, {
        apply: (...call) => (observed.add(call[2][0]), Reflect.apply(...call)),
    });
    // Brings into view the next observed part that has next to nothing in it, and lies above the
    // last screens. Returns the length of its text, or nothing if there is none.
    Object.defineProperty(window, "crawldShowPlaceholder", {value: screens => {
        const media = "img,picture,video,iframe";
        const page = document.scrollingElement ?? document.documentElement;
        for (const part of observed) {
            observed.delete(part);
            const length = part?.isConnected && part.getClientRects().length
                ? part.textContent.trim().length : Infinity;
            if (length > 80 || part.matches(`a,h1,h2,h3,h4,h5,h6,${media}`)) continue;
            const spins = /spin|skelet|loader|loading(?!=)/i.test(part.outerHTML);
            if (part.querySelector(spins ? "a" : `a,${media}`)) continue;
            let pane = part.parentElement;
            while (pane && pane.scrollHeight <= pane.clientHeight + 100) pane = pane.parentElement;
            pane ??= page;
            const start = pane === page ? 0 : pane.getBoundingClientRect().top;
            const top = part.getBoundingClientRect().top - start + pane.scrollTop;
            const screen = Math.min(pane.clientHeight, innerHeight);
            if (top > pane.scrollHeight - screens * screen) continue;
            part.scrollIntoView({block: "center", behavior: "instant"});
            return length;
        }
    }});
    const {addEventListener: listen} = EventTarget.prototype;
    EventTarget.prototype.addEventListener = new Proxy(listen, {
        apply: (...call) => (call[2][0] === "scroll" && scrolls(), Reflect.apply(...call)),
    });
    watch(frames, ResizeObserver.prototype, "observe");

    // Nothing says when these are done, and what they make would outlast the page.
    const threads = result => (uses.threads = true, result);
    watch(threads, window, "Worker", "SharedWorker", "CompressionStream", "DecompressionStream");
    watch(threads, IDBFactory.prototype, "open", "deleteDatabase");
    watch(threads, window.CacheStorage?.prototype, "open");
    watch(threads, window.StorageManager?.prototype, "getDirectory");
    watch(threads, window.StorageBucketManager?.prototype, "open");
    watch(threads, window, "webkitRequestFileSystem");

    // These are done when their promise is.
    const task = promise => {
        const done = () => uses.pending--;
        uses.started++;
        uses.pending++;
        Promise.resolve(promise).then(done, done);
        return promise;
    };
    const names = Object.getOwnPropertyNames;
    for (const kind of ["SubtleCrypto", "CacheStorage", "CookieStore", "StorageManager"]) {
        const owner = window[kind]?.prototype ?? {};
        const isMethod = name => Object.getOwnPropertyDescriptor(owner, name).value?.name === name;
        watch(task, owner, ...names(owner).filter(isMethod));
    }
    watch(task, WebAssembly, "compile", "compileStreaming", "instantiate", "instantiateStreaming");
    watch(task, Blob.prototype, "arrayBuffer", "bytes", "text");
    watch(task, window, "createImageBitmap");
    watch(task, IDBFactory.prototype, "databases");
    watch(task, window.Permissions?.prototype, "query");
    // A lock may be held for ever, but it is granted before a later question is answered.
    watch(held => (task(navigator.locks.query()), held), window.LockManager?.prototype, "request");
    for (const name of names(FileReader.prototype).filter(name => name.startsWith("readAs"))) {
        const read = FileReader.prototype[name];
        FileReader.prototype[name] = function (...what) {
            read.apply(this, what);
            task(new Promise(done => this.addEventListener("loadend", done)));
        };
    }
}"""

PRELUDE = _WITHOUT_FRAMES + _WATCHING  # runs before the page's scripts
USES = """window.crawldUses && {...crawldUses,
    scrolls: crawldUses.scrolls || !!(onscroll || document.onscroll)}"""

SHOW_PLACEHOLDER = "window.crawldShowPlaceholder?.({screens})"

# The rest are functions, and run apart from the page's scripts.

LENGTH_OF_TEXT = "() => document.body?.innerText.trim().length ?? 0"

# The first pieces of text that it shows outside the site's menus.
FIRST_TEXTS = f"""() => {{
    const texts = [];
    let length = 0;
    const read = parent => {{
        for (const node of parent?.childNodes ?? []) {{
            if (length > {2 * MOST_BESIDE_A_NOTICE}) return;
            const text = node.nodeType === Node.TEXT_NODE && node.data.trim();
            if (text) texts.push(text.slice(0, 1000).toWellFormed()), length += text.length;
            if (!node.matches || node.matches("noscript,{",".join(SITE_PARTS)}")) continue;
            if (getComputedStyle(node).display !== "none") read(node.shadowRoot), read(node);
        }}
    }};
    read(document.querySelector("main") ?? document.body);
    return texts;
}}"""

# Leaves the next page nothing but cookies.
FORGET = """() => {
    window.name = "";
    try {
        localStorage.clear();
        sessionStorage.clear();
    } catch {}
}"""

# The document with its open shadow roots, as declarative ones, cut at so many characters. It says
# what the styles hide or set apart. A page that `reveals` may hide what is not yet in view.
DOCUMENT = """(most, reveals) => {
    const roots = [], marked = [];
    const inline = /^(a|span|b|i|em|strong|small|time|label|cite|abbr|data|output|.+-.+)$/;
    const unread = /^(head|script|style|template|noscript|svg|math|select|video|audio|iframe)$/;
    const displayOf = element => {
        const style = getComputedStyle(element);
        if (style.display === "none") return "none";
        const isUnseen = each => !each.checkVisibility({visibilityProperty: true});
        if (!reveals && style.visibility === "hidden"
            && [...element.querySelectorAll("*")].every(isUnseen)) return "none";
        // A drop capital floats, and a word may have a box for each of its letters.
        return inline.test(element.localName) && /^(block|flex|grid|table|list)/.test(style.display)
            && style.float === "none" && element.textContent.trim().length > 1 && "block";
    };
    const collect = (parent, isShown) => {
        for (const element of parent.children) {
            const isRead = isShown && !unread.test(element.localName);
            const display = isRead && displayOf(element);
            if (display) marked.push([element, display]);
            if (element.shadowRoot) roots.push(element.shadowRoot);
            for (const each of [element.shadowRoot, element])
                if (each) collect(each, isRead && display !== "none");
        }
    };
    const top = document.documentElement;
    collect(top, !!document.body?.checkVisibility({visibilityProperty: true}));
    marked.forEach(([element, display]) => element.setAttribute("DISPLAY", display));
    const start = top.cloneNode(false).outerHTML.replace(/<\\/html>$/, "");
    const html = `<!DOCTYPE html>${start}${top.getHTML({shadowRoots: roots})}</html>`;
    marked.forEach(([element]) => element.removeAttribute("DISPLAY"));
    return [location.href, html.slice(0, most).toWellFormed()];
}""".replace("DISPLAY", DISPLAY)

# Whether the selector matches, in the document or in an open shadow root.
HAS_MATCH = """selector => {
    const within = parent => parent.querySelector(selector) !== null
        || [...parent.querySelectorAll("*")].some(e => e.shadowRoot && within(e.shadowRoot));
    return within(document);
}"""

# Notes what the page has before it is scrolled.
BEFORE_SCROLLING = """() => {
    const lines = () => new Set(document.body?.innerText.split("\\n"));
    const links = () => [...document.links].map(link => link.href);
    globalThis.crawldStart = {
        lines, before: lines(), links, first: new Set(links()), met: new Set(), places: new Map()};
}"""

# Moves the page, and each pane that scrolls by itself, down by a screen, or to so many screens
# before its end if that is further. Says whether any moved. Only a frame would tell them so.
SCROLL = """(screens, hasFrames) => {
    const start = crawldStart;
    start.links().forEach(link => start.met.add(link));
    const panes = [...document.querySelectorAll("*")].filter(
        e => e.clientHeight > 100 && e.scrollHeight > e.clientHeight + 100);
    let moved = false;
    for (const pane of new Set([document.scrollingElement, ...panes].filter(Boolean))) {
        const [before, height] = start.places.get(pane) ?? [pane.scrollTop, pane.scrollHeight];
        const screen = Math.min(pane.clientHeight, innerHeight);
        // One that has grown stays for a frame, which shows that its end has left the view.
        const stays = hasFrames && pane.scrollHeight > height;
        const top = Math.max(before + screen, pane.scrollHeight - screens * screen);
        pane.scrollTo({top: stays ? before : top, behavior: "instant"});
        start.places.set(pane, [pane.scrollTop, pane.scrollHeight]);
        if (pane.scrollTop === before && !stays) continue;
        moved = true;
        const bubbles = pane === document.scrollingElement;
        if (!hasFrames) (bubbles ? document : pane).dispatchEvent(new Event("scroll", {bubbles}));
    }
    return moved;
}"""

# Whether scrolling has added text, and taken next to none away; and the links that it brought.
# The placeholders that were shown had so many characters.
SCROLLED = """placeholders => {
    const size = lines => [...lines].join("").length;
    const start = crawldStart, now = start.lines();
    const lost = size([...start.before].filter(line => !now.has(line)));
    const isMore = size(now) > size(start.before) - Math.min(lost, placeholders)
        && lost <= 40 + size(start.before) / 20 + placeholders;
    const met = [...start.met, ...start.links()].filter(link => !start.first.has(link));
    return [isMore, [...new Set(met)].slice(0, 10000).map(link => link.toWellFormed())];
}"""
