"""Sites that need JavaScript, made by real generators. None of them refers to another host."""

import json
import shutil
import subprocess
from pathlib import Path

from tests.support import outside
from tests.support.site import Reply, folder

MODULES = Path(__file__).parent / "js/node_modules"

_DOCSIFY = """<!DOCTYPE html><html><head><meta charset="utf-8"><title>Manual</title>
<link rel="stylesheet" href="pure.css"></head><body><div id="app">Loading</div>
<script>window.$docsify = {loadSidebar: true, subMaxLevel: 2, noEmoji: true}</script>
<script src="docsify.min.js"></script></body></html>"""

_REACT = """
import React, {Suspense, lazy, useEffect, useState} from "react";
import {createRoot} from "react-dom/client";
import {BrowserRouter, Link, Route, Routes, useParams} from "react-router-dom";

const About = lazy(() => import("./about.jsx"));

function useJson(url) {
    const [data, setData] = useState();
    useEffect(() => { fetch(url).then(answer => answer.json()).then(setData); }, [url]);
    return data;
}
function Home() {
    const teas = useJson("/api/teas.json") ?? [];
    return <main><h1>Teas</h1><Link to="/about">About</Link>
        {teas.map(n => <p key={n}><Link to={`/tea/${n}`}>Tea {n}</Link></p>)}</main>;
}
function Tea() {
    const tea = useJson(`/api/${useParams().n}.json`);
    if (!tea) return "...";
    return <main><title>{tea.name}</title><h1>{tea.name}</h1><p>{tea.about}</p></main>;
}
createRoot(document.getElementById("root")).render(
    <BrowserRouter><Suspense><Routes>
        <Route path="/" element={<Home/>}/>
        <Route path="/about" element={<About/>}/>
        <Route path="/tea/:n" element={<Tea/>}/>
    </Routes></Suspense></BrowserRouter>);
"""


def _modules():
    return MODULES if MODULES.is_dir() else outside.missing(f"`npm ci` in {MODULES.parent}")


def _write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def _build(root, program):
    (root / "node_modules").symlink_to(_modules())
    (root / "package.json").write_text('{"type": "module"}')
    command = [outside.program("node", "nodejs"), MODULES / ".bin" / program, "build"]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def _chapter(n):
    return f"# Chapter {n}\n\nThe words of chapter {n}.\n\n## Details\n\n```sh\necho {n}\n```\n"


def docsify(root, chapters):
    """Each chapter is at `/#/chapter-N`. Its sidebar lists ten, and each links to the next."""
    files = {
        f"chapter-{n}.md": f"{_chapter(n)}\n[Next](chapter-{(n + 1) % chapters}.md)\n"
        for n in range(chapters)
    }
    sidebar = "".join(f"- [Chapter {n}](chapter-{n}.md)\n" for n in range(chapters)[:10])
    _write(root, files | {"index.html": _DOCSIFY, "_sidebar.md": sidebar, "README.md": "# Welcome"})
    for name in ("docsify.min.js", "themes/pure.css"):
        shutil.copy(_modules() / "docsify/lib" / name, root)
    return folder(root)


def react_app(root, teas):
    """Its server answers each path that is no file with the shell."""
    files = {
        "index.html": '<div id="root"></div><script type="module" src="/main.jsx"></script>',
        "main.jsx": _REACT,
        "about.jsx": 'import React from "react"; export default () => <main>We sell tea.</main>;',
        "public/api/teas.json": json.dumps(list(range(teas))),
        "public/robots.txt": "",
    }
    for n in range(teas):
        files[f"public/api/{n}.json"] = json.dumps({"name": f"Tea {n}", "about": f"Leaves of {n}."})
    _write(root, files)
    _build(root, "vite")
    serve = folder(root / "dist")
    shell = Reply(body=(root / "dist/index.html").read_text())
    return lambda hit: reply if (reply := serve(hit)).status == 200 else shell


def vitepress(root, chapters):
    """Each chapter is at `/chapter-N.html`."""
    sidebar = [{"text": f"Chapter {n}", "link": f"/chapter-{n}"} for n in range(chapters)]
    config = f"export default {json.dumps({'themeConfig': {'sidebar': sidebar}})}"
    files = {f"chapter-{n}.md": _chapter(n) for n in range(chapters)}
    _write(root, files | {"index.md": "# Welcome", ".vitepress/config.js": config})
    _build(root, "vitepress")
    return folder(root / ".vitepress/dist")
