"""A page's text as a reader sees it: a line for each block, with preformatted text kept."""

from selectolax.lexbor import LexborNode

# Noncharacters, which Unicode sets aside for markers like these.
_BREAK = "\ufdd0"
_PRE = "\ufdd1"
_UNSEEN = "script style template noscript iframe noembed noframes title"
_BLOCKS = (
    "address article aside blockquote br caption dd details div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p section summary "
    "table tr ul"
)
# What goes on each side of an element; nothing if the element itself goes.
_MARKS: dict[str | None, str] = {
    **dict.fromkeys(_UNSEEN.split(), ""),
    **dict.fromkeys(_BLOCKS.split(), _BREAK),
    "td": " ",
    "th": " ",
    "pre": _PRE,
}


def text_of(root: LexborNode) -> str:
    """Alters the tree below `root`, so call it last."""
    for node in reversed(root.css("[hidden]:not([hidden=until-found])")):
        if node.mem_id != root.mem_id:
            node.decompose()
    nodes = root.traverse()
    next(nodes)  # the root itself
    # Last first, so that nothing is touched once what holds it has gone.
    for node in reversed([node for node in nodes if node.tag in _MARKS]):
        mark = _MARKS[node.tag]
        if not mark:
            node.decompose()
        elif mark != _PRE or not _within_pre(node):
            node.insert_before(mark)
            node.insert_after(mark)
    lines = []
    for place, part in enumerate(root.text().split(_PRE), root.tag == "pre"):
        if place % 2:
            lines.append(part.replace(_BREAK * 2, "\n").replace(_BREAK, "\n").strip("\n").rstrip())
        else:
            lines += map(str.strip, " ".join(part.split()).split(_BREAK))
    return "\n".join(filter(None, lines))


def _within_pre(node: LexborNode) -> bool:
    ancestor = node.parent
    while ancestor and ancestor.tag != "pre":
        ancestor = ancestor.parent
    return ancestor is not None
