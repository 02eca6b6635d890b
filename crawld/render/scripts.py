"""What crawld itself runs in a page."""

# Runs before the page's scripts. Virtual time draws no frames, so what waits for one gets a timer.
PRELUDE = """{
    const {setTimeout, clearTimeout} = window;
    const idle = {didTimeout: false, timeRemaining: () => 50};
    window.requestAnimationFrame = call => setTimeout(() => call(performance.now()), 16);
    window.requestIdleCallback = call => setTimeout(() => call(idle), 1);
    window.cancelAnimationFrame = window.cancelIdleCallback = timer => clearTimeout(timer);
    const {observe} = IntersectionObserver.prototype;
    IntersectionObserver.prototype.observe = function (target) {
        window.crawldObserves = true;
        observe.call(this, target);
    };
}"""
OBSERVES = "window.crawldObserves === true"

# The rest are functions, and run apart from the page's scripts.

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
