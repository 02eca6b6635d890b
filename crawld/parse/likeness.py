"""A page's likeness, by which `crawld.model.repeats` knows it again under another URL."""

import hashlib
import re

from turbohtml import Document

# A relative reference that names a folder, and does not climb first.
_STEPS_DOWN = re.compile(r"\s*+(?:\./)*+(?!\.\./)[^/:?#]++/").match


def likeness_of(tree: Document, references: list[str]) -> str | None:
    """Of its text and its steps down, so that tokens in scripts and forms make no difference."""
    steps = [step[0] for step in map(_STEPS_DOWN, references) if step]
    if not steps or not tree.root:
        return None
    titles = [title.text for title in tree.select("title")]
    words = "\n".join([*steps, *titles, tree.root.to_text()])
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]
