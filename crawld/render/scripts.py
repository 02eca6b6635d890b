"""What crawld itself runs in a page."""

# Runs before the page's scripts. It notes what the page uses that virtual time knows nothing of.
PRELUDE = """{
    // No frames are drawn, so what waits for one gets a timer.
    const {setTimeout, clearTimeout} = window;
    const idle = {didTimeout: false, timeRemaining: () => 50};
    window.requestAnimationFrame = call => setTimeout(() => call(performance.now()), 16);
    window.requestIdleCallback = call => setTimeout(() => call(idle), 1);
    window.cancelAnimationFrame = window.cancelIdleCallback = timer => clearTimeout(timer);

    // What it would send as it leaves would pass for the next page's request.
    for (const name of ["beforeunload", "pagehide", "unload", "visibilitychange"])
        addEventListener(name, event => event.stopImmediatePropagation(), true);

    const uses = new Set();
    Object.defineProperty(window, "crawldUses", {get: () => [...uses].join()});
    const watch = (use, owner, ...names) => {
        for (const name of names.filter(name => owner?.[name])) {
            owner[name] = new Proxy(owner[name], {
                apply: (...call) => uses.add(use) && Reflect.apply(...call),
                construct: (...call) => uses.add(use) && Reflect.construct(...call),
            });
        }
    };
    watch("frames", IntersectionObserver.prototype, "observe");
    watch("frames", ResizeObserver.prototype, "observe");
    watch("threads", window, "Worker", "SharedWorker", "DecompressionStream");
    watch("threads", IDBFactory.prototype, "open");
    watch("threads", window.CacheStorage?.prototype, "open", "match");
    watch("threads", window.SubtleCrypto?.prototype, "decrypt", "digest", "importKey");
    watch("threads", WebAssembly, "compile", "instantiate", "instantiateStreaming");
}"""
USES = "window.crawldUses"

# The rest are functions, and run apart from the page's scripts.

LENGTH_OF_TEXT = "() => document.body?.innerText.trim().length ?? 0"

# Leaves nothing for the next page but cookies, and says whether there are any.
FORGET = """() => {
    try {
        localStorage.clear();
        sessionStorage.clear();
        return document.cookie !== "";
    } catch {
        return false;
    }
}"""

# The document with its open shadow roots, as declarative ones, cut at so many characters.
DOCUMENT = """most => {
    const roots = [];
    const collect = parent => {
        for (const element of parent.querySelectorAll("*")) {
            if (element.shadowRoot) {
                roots.push(element.shadowRoot);
                collect(element.shadowRoot);
            }
        }
    };
    collect(document);
    const top = document.documentElement;
    const start = top.cloneNode(false).outerHTML.replace(/<\\/html>$/, "");
    const html = `<!DOCTYPE html>${start}${top.getHTML({shadowRoots: roots})}</html>`;
    return [location.href, html.slice(0, most).toWellFormed()];
}"""

# Whether the selector matches, in the document or in an open shadow root.
HAS_MATCH = """selector => {
    const within = parent => parent.querySelector(selector) !== null
        || [...parent.querySelectorAll("*")].some(e => e.shadowRoot && within(e.shadowRoot));
    return within(document);
}"""

# Moves the page, and each pane that scrolls by itself, down by a screen. Says whether any moved.
SCROLL = """() => {
    const panes = [...document.querySelectorAll("*")].filter(
        e => e.clientHeight > 100 && e.scrollHeight > e.clientHeight + 100);
    let moved = false;
    for (const pane of new Set([document.scrollingElement, ...panes])) {
        const before = pane?.scrollTop;
        pane?.scrollBy({top: Math.min(pane.clientHeight, innerHeight), behavior: "instant"});
        moved ||= pane?.scrollTop !== before;
    }
    return moved;
}"""
