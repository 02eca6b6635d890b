"""A page's text as a reader sees it: a line for each block, with preformatted text kept."""

from selectolax.lexbor import LexborNode

_UNSEEN = "script,style,template,noscript,iframe,noembed,noframes,title,[hidden]"
_BLOCKS = (
    "address,article,aside,blockquote,br,caption,dd,details,div,dl,dt,fieldset,figcaption,figure,"
    "footer,form,h1,h2,h3,h4,h5,h6,header,hr,legend,li,main,nav,ol,option,p,section,summary,"
    "table,tr,ul"
)
# Noncharacters, which Unicode sets aside for markers like these.
_BREAK, _PRE = "\ufdd0", "\ufdd1"


def text_of(root: LexborNode) -> str:
    """Alters the tree, so call it last."""
    for node in reversed(root.css(_UNSEEN)):
        if node.mem_id != root.mem_id and node.attrs.get("hidden") != "until-found":
            node.decompose()
    for node in root.css(_BLOCKS):
        node.insert_before(_BREAK)
        node.insert_after(_BREAK)
    for node in root.css("td,th"):
        node.insert_after(" ")
    for node in root.css("pre:not(pre pre)"):
        if node.mem_id != root.mem_id:
            node.insert_before(_PRE)
            node.insert_after(_PRE)
    lines = []
    for place, part in enumerate(root.text().split(_PRE), root.tag == "pre"):
        if place % 2:
            lines.append(part.replace(_BREAK * 2, "\n").replace(_BREAK, "\n").strip("\n").rstrip())
        else:
            lines += map(str.strip, " ".join(part.split()).split(_BREAK))
    return "\n".join(filter(None, lines))
