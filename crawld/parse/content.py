"""A page's content as the job wants it: text, Markdown or HTML, whole or only its main part."""

import msgspec
from turbohtml import Document as Tree
from turbohtml import Element, Node

from crawld.model.noise import without_parameters
from crawld.model.parsing import Options, PageWarning, Parsed
from crawld.model.profile import Profile
from crawld.model.rendering import without_displays
from crawld.model.selectors import select
from crawld.parse.digests import note_fingerprint, note_source, note_words
from crawld.parse.links import Links
from crawld.parse.main_content.claims import claims_of
from crawld.parse.main_content.cuts import Cuts
from crawld.parse.main_content.furniture import cut_furniture
from crawld.parse.profiles import mend_red_links
from crawld.parse.shell import shows_a_notice
from crawld.parse.tags import texts_in
from crawld.parse.text import make_plain, text_of
from crawld.parse.visible import is_tex, remove_unseen

_SELDOM_SHOWN = ("script", "style", "template", "noscript", "iframe", "title", "video", "audio")
_TABLE_PARTS = ("thead", "tbody", "tfoot", "tr")


def read_content(
    tree: Tree, url: str, links: Links, options: Options, profile: Profile | None, parsed: Parsed
) -> None:
    """Fill in the content and, for a feed, its fingerprint. Alters the tree."""
    kind = options.content
    if not options.fingerprint and (kind == "none" or options.wants_source):
        parsed.warning = _warning_for_page(tree)
        return
    if options.fingerprint:
        note_source(parsed, _as_served(tree, options), options)
    if profile:
        mend_red_links(tree, profile, links, url)
    parts = _parts(tree, options, profile if options.wants_main else None, parsed)
    parsed.warning = _warning_for_parts(parts)
    if options.fingerprint:
        note_words(parsed, " ".join(part.text for part in parts))
    if kind == "html":
        content = _markup(parts, links)
    else:
        content = _written(_together(parts), url, links, options, parsed)
    if kind != "none" and not options.wants_source:
        parsed.content = msgspec.json.encode(content)
    if options.wants_text:
        note_fingerprint(parsed, content, options)


def _as_served(tree: Tree, options: Options) -> str:
    """All by which the site could change a page's line in the feed, whatever the job reads."""
    texts = [node.to_text() for node in select(tree, "body, del, s, strike")]
    texts += [node.text for node in tree.select("title")]
    values = [node.attr("href") for node in select(tree, "a[href], link[rel=canonical]")]
    values += [node.attr("src") for node in tree.select("img")]
    values += [node.attr("content") for node in tree.select("meta[name=description i]")]
    as_urls = " ://".join(["", *filter(None, values)]).lstrip()  # so that relative ones count
    return "\n".join([*texts, without_parameters(as_urls, options.drop_params)])


def _markup(parts: list[Element], links: Links) -> str:
    """Without the parameters that the job drops, since a session's id in a link is no change."""
    for part in parts:
        for name in ("href", "src", "action"):
            for node in part.select(f'[{name}*="="]'):
                url = links.absolute(node.attr(name) or "") or ""
                if links.steady(url) != url:
                    node.attrs[name] = links.whole(node.attr(name) or "")
    return without_displays("\n".join(part.html for part in parts))


def _written(root: Element, url: str, links: Links, options: Options, parsed: Parsed) -> str:
    """As Markdown or as text. It also fills in the chunks."""
    if options.chunk_chars:
        from crawld.parse.chunks.chunking import chunks_of_page

        parsed.chunks = chunks_of_page(root, url, links, options)
    if options.content != "markdown":
        return text_of(root)
    from crawld.parse.markdown import markdown_of

    return markdown_of(root, links, options)


def _parts(tree: Tree, options: Options, profile: Profile | None, parsed: Parsed) -> list[Element]:
    """The elements that hold the content, with all else taken out of them."""
    body = tree.select_one("body")
    if not body:
        return []
    cuts = Cuts(body, options.explain)
    for selector in options.drop:
        cuts.make(select(body, selector), "extract.drop")
    parts = _outermost(select(tree, options.main)) if options.main else []
    parsed.main_missing = bool(options.main and not parts)
    by_profile = _by_profile(tree, profile) if profile and not parts else []
    parts = parts or by_profile
    is_scored = not parts and options.wants_main
    claims = claims_of(tree, parsed.title) if is_scored else None
    has_links = is_scored and tree.select_one("a[href]") is not None
    for part in parts or [body]:
        if profile:
            for selector in profile.extract.drop:
                cuts.make(select(part, selector), f"extract.drop of the profile {profile.name}")
        remove_unseen(part, cuts)
    for part in by_profile:
        cut_furniture(part, cuts)
    if not parts and not claims:
        return [body]
    if claims:
        from crawld.parse.main_content.find import find_main

        parts = [find_main(body, claims, has_links, cuts)]
    parsed.choice = cuts.choice_of(parts)
    return parts


def _by_profile(tree: Tree, profile: Profile) -> list[Element]:
    """Nothing unless the page has just one `main`: several are teasers, or not the product's."""
    extract = profile.extract
    main = _outermost(select(tree, extract.main)) if extract.main else []
    if len(main) == 1 and extract.also:
        return _outermost(select(tree, ", ".join((extract.main or "", *extract.also))))
    return main if len(main) == 1 else []


def _outermost(nodes: list[Element]) -> list[Element]:
    all_of_them: set[Node] = set(nodes)
    return [node for node in nodes if all_of_them.isdisjoint(node.ancestors)]


def _together(parts: list[Element]) -> Element:
    """One plain tree, in which each part is a block."""
    if len(parts) == 1 and parts[0].tag in ("body", "main", "article", "div", "section"):
        root = parts[0]
    else:
        root = Element("div")
        for part in parts:
            root.append(Element("table" if part.tag in _TABLE_PARTS else "div", None, [part]))
    make_plain(root)
    return root


def _warning_for_parts(parts: list[Element]) -> PageWarning | None:
    """Of the elements that hold the content. A picture's description is not text."""
    has_content = any(_has_text(part) and not shows_a_notice(part) for part in parts)
    return None if has_content else "empty"


def _warning_for_page(tree: Tree) -> PageWarning | None:
    """Where no content is extracted, so it looks no further than it must. Alters the tree."""
    body = tree.select_one("body")
    if not body:
        return "empty"
    if _has_text(body) and not shows_a_notice(body, tree):
        return None
    remove_unseen(body)  # which lets `noscript` count
    return _warning_for_parts([body])


def _has_text(root: Element) -> bool:
    texts = texts_in(root, lambda node: node.tag in _SELDOM_SHOWN and not is_tex(node))
    return next(texts, None) is not None
