"""Finds a page's main content, by the landmarks and the customary names that sites give it."""

from turbohtml import Document, Element

from crawld.model.parsing import Choice

_MAIN = ("main", "[role=main]", "article", "#main-content,#maincontent,#page-content", "#content")
_CHROME = "nav,footer,select,[role=navigation],a.headerlink,a.permalink"


def find_main(tree: Document, body: Element, explain: bool) -> tuple[Element, Choice | None]:
    found = (body.select(selector) for selector in _MAIN)
    main = next((nodes[0] for nodes in found if len(nodes) == 1 and nodes[0].text.strip()), body)
    main.remove(_CHROME + (",header,aside" if main is body else ""))
    return main, Choice([main.css_path()]) if explain else None
