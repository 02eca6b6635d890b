// Scrolls a page, apart from its own scripts.

// Notes what the page has by then.
function beforeScrolling() {
    const lines = () => new Set(document.body?.innerText.split("\n"));
    const links = () => [...document.links].map(link => link.href);
    globalThis.crawldStart = {
        lines, before: lines(), links, first: new Set(links()), met: new Set(), places: new Map()};
}

// Moves the page, and each pane that scrolls by itself, down by a screen, or to so many screens
// before its end if that is further. Says whether any moved. Only a frame would tell them so.
function scrollOn(screens, hasFrames) {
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
}

// Whether scrolling has added text, and taken next to none away; and the links that it brought.
// The placeholders that were shown had so many characters.
function afterScrolling(placeholders) {
    const size = lines => [...lines].join("").length;
    const start = crawldStart, now = start.lines();
    const lost = size([...start.before].filter(line => !now.has(line)));
    const isMore = size(now) > size(start.before) - Math.min(lost, placeholders)
        && lost <= 40 + size(start.before) / 20 + placeholders;
    const met = [...start.met, ...start.links()].filter(link => !start.first.has(link));
    return [isMore, [...new Set(met)].slice(0, 10000).map(link => link.toWellFormed())];
}
