"""A page's likeness, by which `crawld.model.repeats` knows it again under another URL."""

import hashlib
import re

from turbohtml import Document as Tree

TELLING_STEPS = 50  # so many tell a page from others without its text, which is costly to lay out

# A relative reference that names a folder, and does not climb first.
_STEPS_DOWN = re.compile(r"\s*+(?:\./)*+(?!\.\./)[^/:?#]++/").match
_TIMES = re.compile(r"(?<!\d)\d++(?:[.:]\d++)++")  # as in "Made at 10:32:05, in 0.04 s"


def likeness_of(tree: Tree, references: list[str]) -> str | None:
    """Of its words and its steps down, so that times, and tokens in forms, make no difference."""
    steps = list(filter(_STEPS_DOWN, references))
    if not steps or not tree.root:
        return None
    titles = [title.text for title in tree.select("title")]
    text = tree.root.to_text() if len(steps) < TELLING_STEPS else ""
    words = "\n".join([*steps, *titles, _TIMES.sub("", text)])
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]
