// Makes `crawldClicks`, apart from the page's scripts. A control is known by its place as well as
// by itself, since a page may replace it with its like.
function beforeClicking(selectors) {
    selectors.forEach(selector => document.querySelector(selector));  // it throws on a bad one
    navigation.addEventListener("navigate", event => {
        if (!event.destination.sameDocument) event.preventDefault();
    });
    addEventListener("submit", event => {  // into a frame, which is no navigation of the page's
        const elsewhere = [event.target.getAttribute("target"), event.submitter?.formTarget];
        if (elsewhere.some(Boolean)) event.preventDefault();
    }, true);

    const ACTS = `[data-confirm],[data-turbo-confirm],[hx-confirm],[onclick*="confirm("],
        [data-method]:not([data-method=get i]),[data-turbo-method]:not([data-turbo-method=get i])`;
    const OFF = ":disabled,[aria-disabled=true],[aria-expanded=true],details[open]>summary";
    const A_LABEL = 40;  // characters
    const above = node => node.parentElement ?? node.parentNode?.host;
    const lineage = node => node ? [node, ...lineage(above(node))] : [];
    const likes = one => [...one.parentNode.children].filter(e => e.localName === one.localName);
    const placeOf = one => lineage(one).map(e => e.localName + likes(e).indexOf(e)).join();
    const isShown = element => element.checkVisibility({visibilityProperty: true});
    const isSmall = element => element.textContent.length < 1000;
    const isBanner = element => /fixed|sticky/.test(getComputedStyle(element).position)
        || element.matches("dialog,[role$=dialog]")
        || /cookie|consent|gdpr/i.test(element.id + element.className)
        || isSmall(element) && /cookie|consent/i.test(element.textContent);
    const lengthOf = texts => texts.reduce((sum, text) => sum + text.length, 0);
    const address = () => location.pathname + location.hash.match(/^#[/!][^?]*/);

    // All its texts, even hidden ones, and the size of what it shows.
    const blank = root => ({texts: new Set(), shown: new Set(), size: 0, roots: [root], links: []});
    const survey = (parent, found = blank(parent)) => {
        for (let node = parent.firstChild; node; node = node.nextSibling) {
            const text = node.nodeType === Node.TEXT_NODE && node.data.trim();
            if (text) found.texts.add(text);
            const isNew = text && !found.shown.has(text);  // "No more" said again adds nothing
            if (isNew && isShown(node.assignedSlot?.parentElement ?? above(node))) {
                found.shown.add(text);
                found.size += text.replace(/\d+/g, "0").length;  // nor does a clock
            }
            if (!node.matches || node.matches("head,script,style,noscript")) continue;
            if (node.matches("a[href],img") && isShown(node)) found.size++;
            if (node.matches("a[href]") && node.protocol) found.links.push(node);
            if (node.shadowRoot) found.roots.push(node.shadowRoot), survey(node.shadowRoot, found);
            survey(node, found);
        }
        return found;
    };
    const matches = (selector, page) =>
        page.roots.flatMap(root => [...root.querySelectorAll(selector)]).filter(isShown);

    const met = new Set(), loaded = new Set();  // URLs; a click has brought in the second
    const spent = new Map();  // by control and by place: `effects` as it was then, or Infinity
    let kept = survey(document), keptAt = address();
    let last = null, undo = null, effects = 0, turn = 0;

    // Selectors take turns. What did nothing is tried again once something else has had an effect.
    const candidates = function* (page) {
        for (const isRetry of [false, true]) for (const step of selectors.keys()) {
            const selector = selectors[(turn + step) % selectors.length];
            for (const control of matches(selector, page)) {
                if (control.matches(OFF) || control.closest(`[inert],${ACTS}`)) continue;
                const since = spent.get(control) ?? spent.get(placeOf(control));
                if (isRetry ? since < effects : since === undefined) yield [selector, control];
            }
        }
    };
    const note = page => page.links.filter(link => !link.matches(`${ACTS},[rel*=nofollow i]`))
        .forEach(link => met.add(link.href.toWellFormed()));

    globalThis.crawldClicks = {
        click() {
            const page = survey(document), waiting = candidates(page);
            const [selector, control] = undo ?? waiting.next().value ?? [];
            if (!control) return false;
            const parts = lineage(control).filter(each => isSmall(each) || isBanner(each))
                .map(each => [each, survey(each).texts, each === control || isBanner(each)]);
            last = {
                selector, control, isUndo: !!undo, size: page.size, place: placeOf(control),
                count: matches(selector, page).length, parts, url: control.closest("a")?.href,
                hasOthers: waiting.some(([, other]) => other !== control)};
            undo = null;
            turn = selectors.indexOf(selector) + 1;
            note(page);
            for (const name of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
                const how = {bubbles: true, cancelable: true, composed: true, view: window};
                control.dispatchEvent(new PointerEvent(name, {...how, pointerType: "mouse"}));
            }
            return true;
        },
        hasGrown: () => survey(document).size > last.size + A_LABEL,
        // Says whether the page still has what it had, and decides whether the control is spent.
        judge(isAccepted) {
            const page = survey(document), click = last, all = [...page.texts].join(" ");
            last = null;
            const gained = lengthOf([...page.texts.difference(kept.texts)]);
            // A banner is no loss, nor is a small part that went with nothing in its place.
            const isDismissal = gained <= A_LABEL && page.size > A_LABEL;
            for (const [part, texts, mayGo] of click?.parts ?? [])
                if (!isShown(part) && (mayGo || isDismissal))
                    kept.texts = kept.texts.difference(texts);
            const lost = lengthOf([...kept.texts.difference(page.texts)].filter(
                text => !all.includes(text.replace(/(\.\.\.|…)$/, ""))));  // or it was a teaser
            const hasMoved = address() !== keptAt;
            const slack = Math.min(2 * A_LABEL + all.length / 50, lengthOf([...kept.texts]) / 4);
            const isWhole = isAccepted || lost <= slack + (hasMoved ? 0 : gained / 2);
            if (isWhole && page.size > (click ?? kept).size) effects++;
            if (click) {
                const {selector, control, place, size} = click, now = matches(selector, page);
                const heir = now.includes(control) ? control
                    : now.length >= click.count && now.find(each => placeOf(each) === place);
                if (isWhole && page.size > size + A_LABEL) loaded.add(click.url);
                if (!heir && page.size < size) effects++;  // as when a banner has gone
                if (click.isUndo || !isWhole || page.size <= size) {
                    const isIdle = isWhole && !click.isUndo && page.size === size;
                    for (const key of heir ? [heir, place] : [control])
                        spent.set(key, isIdle ? effects : Infinity);
                }
                const hasClosed = page.size < size && gained <= A_LABEL;
                if (heir && hasClosed && !click.isUndo) undo = [selector, heir];
            }
            note(page);
            if (isWhole) kept = page, keptAt = address();
            return {isWhole, hasLeft: hasMoved && !isWhole, hasOthers: !!click?.hasOthers};
        },
        // Those that it has shown, and that are not in what is kept of it.
        links: () => [...met.difference(loaded).difference(new Set(kept.links.map(a => a.href)))]
            .slice(0, 10000),
    };
}
