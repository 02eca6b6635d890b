"""What a job that logs in needs of pages: the form, and the links that would log it out."""

import re

from turbohtml import Document as Tree
from turbohtml import Element

from crawld.model.parsing import Form
from crawld.model.selectors import select
from crawld.model.walls import is_log_out_url
from crawld.parse.links import Links

_SAYS_LOG_OUT = re.compile(
    r"(?:log|sign)[- ]?(?:out|off)(?: \S+| \(.*\))?|abmelden|"
    r"ausloggen|(?:se )?déconne(?:cter|xion)|cerrar sesión"
    r"|uitloggen|выйти|退出登录|ログアウト|로그아웃",
    re.I,
)
_SAYS_REFUSED = re.compile(
    r"(?:wrong|invalid|incorrect|bad) (?:\w+ or )?(?:password|credentials|login)"
    r"|password (?:is |was )?(?:wrong|invalid|incorrect)|(?:login|authentication) failed",
    re.I,
)
_PASSWORDS = "input[type=password i]"
_BUTTONS = "input[type=submit i],button:not([type=button i],[type=reset i])"


def login_form(tree: Tree, links: Links, url: str, selector: str | None) -> Form | None:
    form = _chosen(tree, selector)
    if form is None:
        return None
    values = list(form.form_data())
    button = form.select_one(_BUTTONS)  # Enter presses the first
    if button and button.attr("name"):
        values.append((button.attr("name") or "", button.attr("value") or ""))

    def attribute(name: str) -> str:
        """A button's `formaction` and the like outrank the form's own."""
        own = button.attr(f"form{name}") if button else None
        return (own or form.attr(name) or "").strip()

    action = attribute("action")
    return Form(
        action=(links.absolute(action) or "") if action else url,
        method=attribute("method").upper() or "GET",
        is_multipart=attribute("enctype").lower() == "multipart/form-data",
        values=values,
        names=_names(form.select("input,select,textarea,button")),
        passwords=_names(form.select(_PASSWORDS)),
    )


def says_refused(tree: Tree) -> bool:
    body = tree.select_one("body")
    return body is not None and _SAYS_REFUSED.search(body.to_text()[:2000]) is not None


def unlink_log_outs(tree: Tree, links: Links) -> None:
    """So that nothing follows or checks them."""
    for anchor in tree.select("a[href],area[href]"):
        href = anchor.attr("href") or ""
        label = anchor.text.strip() or anchor.attr("aria-label") or anchor.attr("title") or ""
        if href.startswith("#"):
            continue
        if _SAYS_LOG_OUT.fullmatch(label) or is_log_out_url(links.absolute(href) or ""):
            del anchor.attrs["href"]
            links.skip("logout")


def _chosen(tree: Tree, selector: str | None) -> Element | None:
    if selector:
        forms = (node.closest("form") or node.select_one("form") for node in select(tree, selector))
        return next((form for form in forms if form is not None), None)
    # One that asks for a password twice makes a new account.
    forms = (form for form in tree.select("form") if len(form.select(_PASSWORDS)) == 1)
    return next(forms, None)


def _names(fields: list[Element]) -> list[str]:
    return list(dict.fromkeys(filter(None, (field.attr("name") for field in fields))))
