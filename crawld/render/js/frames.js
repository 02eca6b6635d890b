// Runs before a page's scripts, and among them. No frames are drawn, so timers do their work:
// they call what waits for one, and end animations.
{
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
}
