"""Tells a page that answers 200, but only says that there is no such page."""

import re

from turbohtml import Document as Tree

from crawld.model.noise import squeezed
from crawld.parse.main_content.furniture import unlinked_size
from crawld.parse.tags import outermost_in
from crawld.runtime.regex import regex

MOST_TEXT = 500  # characters outside links, spaces aside. An article on the error has more

_SAYS_NOT_FOUND = regex(
    r"""(?:(?:oops|sorry|error|http|404)\W*)*
    (?: (?:error\ )?404(?:\ error)?
      | (?:(?:the\ |this\ |that\ )?(?:page|file|document|article|product)\ )?
        (?:was\ )?not\ found (?:\W*404\W*)?
      | (?:the\ |this\ |that\ )?page\ (?:does\ not|doesn.t|no\ longer)\ exists?
      | (?:the\ |this\ |that\ )?page\ (?:cannot|can.t|could\ not|couldn.t)\ be\ found
      | seite\ (?:wurde\ )?nicht\ gefunden | page\ (?:introuvable|non\ trouvée)
      | p[aá]gina\ (?:no\ encontrada|não\ encontrada|non\ trovata|niet\ gevonden)
      | страница\ не\ найдена | ページが見つかりません(?:でした)? | 页面(?:不存在|未找到)
    )\W*""",
    re.I | re.X,
)
_SEPARATOR = regex(r" [-|·•:\u2013\u2014»]+ ")  # before or after the site's name
_A_NUMBER = regex(r"\W*404\W*")
_NAMES_THE_ERROR = regex(r"404|not.?found", re.I)
_IS_OF_A_PAGE = regex(r"p[aá]g|seite|[^\0-\u03ff\W]|404.*found|found.*404", re.I)
_APOLOGISES = regex(
    r"\b(?:sorry|oops|looking for|requested (?:url|page|resource)|no longer|not exist|home ?page"
    r"|(?:page|it) (?:was|has been|could|can|does|is))",
    re.I,
)
_MOST_IF_BARE = 12  # characters besides its heading
_SITE_PARTS = "script,style,template,noscript,nav,footer,aside,select"


def says_not_found(tree: Tree, title: str | None, url: str) -> bool:
    """By its title or its heading. A short page whose URL names the error explains it."""
    headings = [squeezed(each.text) for each in tree.select("h1")[:2]]
    said = [*_SEPARATOR.split(title or ""), *headings]
    said = [each for each in said if _SAYS_NOT_FOUND.fullmatch(each[:100])]
    if all(map(_A_NUMBER.fullmatch, said)):
        return False
    root = tree.select_one("main") or tree.select_one("body")
    if not root:
        return True
    size = unlinked_size(root) - sum(map(unlinked_size, outermost_in(root, _SITE_PARTS)))
    is_bare = size - sum(map(len, headings)) <= _MOST_IF_BARE
    if not (is_bare or _IS_OF_A_PAGE.search(" ".join(said)) or _APOLOGISES.search(root.text)):
        return False  # a boiler's error 404, or a program's "File not found"
    return size <= (MOST_TEXT // 10 if _NAMES_THE_ERROR.search(url.split("/", 3)[3]) else MOST_TEXT)
