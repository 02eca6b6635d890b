"""Tells from a page's text that it is still loading."""

import re
from collections.abc import Iterable

from crawld.runtime.regex import regex

SOME_TEXT = 50  # characters; more than a notice that the page is loading
MOST_BESIDE_A_NOTICE = 40  # characters, as of a title
SITE_PARTS = ("nav", "header", "footer", "aside")  # a shell may have these already

_LOADING = (
    "(?:still |now |page is )?loading|please wait|one moment|just a moment|initiali[sz]ing"
    "|lädt|wird geladen|bitte warten|laden|chargement(?: en cours)?|cargando|carregando"
    "|caricamento(?: in corso)?|laddar|laster|indlæser|ladataan|ładowanie|načítání|yükleniyor"
    "|загрузка|завантаження|読み込み中|加载中|正在加载|載入中|로딩 ?중"
)
_NOTICE = regex(rf"\W*(?:(?:{_LOADING})[\W\d]*)+", re.I)
_CHECKS_THE_VISITOR = regex(
    r"(?:please wait,? (?:while )?)?(?:we(?: are|'re)? )?(?:check|verify)(?:ing)? (?:that |if )?"
    r"(?:your (?:browser|connection)|you(?: are|'re) (?:a |not a )?(?:human|robot|bot))"
    r"(?: before [^.]{0,60}(?:\.\w+){0,4})?\W*",
    re.I,
)
_TRAILS_OFF = regex(r"(?:\S+ ){0,3}\S+ ?(?:\.\.\.|…)")  # as one does in any language


def is_loading(texts: Iterable[str]) -> bool:
    """Whether these pieces of text say that the page is loading, and next to nothing else."""
    has_notice = False
    beside = 0
    for text in texts:
        if not (text := " ".join(text.split())):
            continue
        is_short = len(text) < SOME_TEXT
        if _CHECKS_THE_VISITOR.fullmatch(text) or (
            is_short
            and (_NOTICE.fullmatch(text) or (not has_notice and _TRAILS_OFF.fullmatch(text)))
        ):
            has_notice = True
        else:
            beside += len(text)
        if beside > MOST_BESIDE_A_NOTICE:
            return False
    return has_notice
