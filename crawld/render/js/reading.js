// Reads a page, apart from its own scripts.

function lengthOfText() {
    return document.body?.innerText.trim().length ?? 0;
}

// The first pieces of text that it shows outside the site's menus.
function firstTexts(most, siteParts) {
    const texts = [];
    let length = 0;
    const read = parent => {
        for (const node of parent?.childNodes ?? []) {
            if (length > most) return;
            const text = node.nodeType === Node.TEXT_NODE && node.data.trim();
            if (text) texts.push(text.slice(0, 1000).toWellFormed()), length += text.length;
            if (!node.matches || node.matches(`noscript,${siteParts}`)) continue;
            if (getComputedStyle(node).display !== "none") read(node.shadowRoot), read(node);
        }
    };
    read(document.querySelector("main") ?? document.body);
    return texts;
}

// Whether the selector matches, in the document or in an open shadow root.
function hasMatch(selector) {
    const within = parent => parent.querySelector(selector) !== null
        || [...parent.querySelectorAll("*")].some(e => e.shadowRoot && within(e.shadowRoot));
    return within(document);
}

// With its open shadow roots, as declarative ones, and cut at `most` characters. The attribute says
// what the styles hide or set apart. A page that `reveals` may hide what is not yet in view.
function readDocument(most, reveals, attribute) {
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
    marked.forEach(([element, display]) => element.setAttribute(attribute, display));
    const start = top.cloneNode(false).outerHTML.replace(/<\/html>$/, "");
    const html = `<!DOCTYPE html>${start}${top.getHTML({shadowRoots: roots})}</html>`;
    marked.forEach(([element]) => element.removeAttribute(attribute));
    return [location.href, html.slice(0, most).toWellFormed()];
}

// Leaves the next page nothing but cookies.
function forget() {
    window.name = "";
    try {
        localStorage.clear();
        sessionStorage.clear();
    } catch {}
}
