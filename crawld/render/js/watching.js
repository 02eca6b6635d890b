// Runs before a page's scripts, and among them. It notes what the page uses that virtual time
// knows nothing of.
{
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
}
