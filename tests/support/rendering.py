"""Pages that scripts fill in, and jobs that render them."""

import json
from pathlib import Path

from tests.support import outside
from tests.support.program import job
from tests.support.site import Reply

PNG = Reply(body=b"\x89PNG", headers={"Content-Type": "image/png"})
SHOW_DATA = "fetch('/data').then(r => r.text()).then(text => app.innerHTML = text)"


def rendering(*seeds, when="needed", render=None, **keys):
    outside.program("chromium")
    return job(*seeds, render={"when": when, **(render or {})}, **keys)


def shell(script="", body="", **reply):
    return Reply(body=f'<body><div id="app"></div>{body}<script>{script}</script></body>', **reply)


def script(code, **reply):
    return Reply(body=code, headers={"Content-Type": "text/javascript"}, **reply)


def showing(html):
    return shell(f"app.innerHTML = {json.dumps(html)}")


def descendants(pid):
    """The command line of each process below this one, by its id."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parents[int(stat.parent.name)] = int(stat.read_text().rpartition(") ")[2].split()[1])
        except OSError:
            continue
    found = [pid]
    for each in found:
        found += [child for child, parent in parents.items() if parent == each]
    return {each: command_of(each) for each in found[1:]}


def command_of(pid):
    """Empty once it has ended."""
    try:
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")
    except OSError:
        return ""


def browser_processes(pid):
    return {each: line for each, line in descendants(pid).items() if "chromium" in line}
