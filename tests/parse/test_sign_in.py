import pytest

from crawld.model.parsing import Context, Document, Options
from crawld.parse.document import parse

FORM = "<form><label>Name <input name=u></label><input type=PASSWORD><button>Go</button></form>"
HIDDEN_FORM = FORM.replace("<form>", "<form style='display: none;'>")
PROSE = f"<p>{'Real words of a real page. ' * 40}</p>"


def warning(body, path="/page"):
    context = Context(succeeded=True)
    url = f"http://site.test{path}"
    page = Document("page", url, "text/html", body.encode(), None, Options(), context=context)
    return parse(page).warning


@pytest.mark.parametrize(
    "body",
    [
        FORM,
        f"<nav>{PROSE}</nav><main>{FORM}</main><footer>{PROSE}</footer>",
        f"<title>Anmelden</title><div class=modal><p>{'Bitte sehr. ' * 20}</p>{FORM}</div>",
        f"<h1>Welcome back</h1><p>{'Please sign in to continue. ' * 8}</p>{FORM}",
        f"<div id=cookies>{PROSE}</div><h1>Sign in</h1>{FORM}<div class=footer>{PROSE}</div>",
        f"<div id=consent>{PROSE * 12}</div>{FORM}<footer class=widget>{PROSE * 12}</footer>",
        f"<h1>Sign in</h1>{FORM}<div class=footer-widgets>{PROSE * 12}</div>",
        f"<div class=sidebar>{PROSE * 2}</div>{FORM}",
        f"<title>Sign in</title>{HIDDEN_FORM}",
        "<title>Login required - Wiki</title><p>Please log in to view other pages.</p>",
        "<title>Login Required</title><p>Please log in.</p>",
        "<form method=post><input type=hidden name=SAMLRequest value=x></form>",
        "<h1>Sign in</h1><form><input type=email autocomplete=username></form>",
    ],
)
def test_a_page_that_only_asks_to_sign_in_is_known(body):
    assert warning(body) == "login"


@pytest.mark.parametrize(
    "body",
    [
        f"<header>{FORM}</header><p>Short</p>",
        f"<div id=sidebar>{FORM}</div><p>Short</p>",
        f"<main>Short</main>{FORM}",
        f"{PROSE}{FORM}",
        f"<div id=loginbox>{FORM}</div><div class=beside_sidebar>{PROSE * 12}</div>",
        f"<p>Short</p>{HIDDEN_FORM}",
        f"<h1>How to log in</h1>{PROSE}{FORM}",
        f"<h1>A login form</h1>{FORM}<pre>type=password</pre>",
        f"<header>{FORM}</header><main><h1>How to sign in</h1>{'Some words. ' * 30}</main>",
        "<title>Authentication</title><p>Short</p><footer><input autocomplete=username></footer>",
        "<title>Sign in</title><p>A note on it</p>",
        f"{FORM}{'<p><a href=/t>A topic of the forum</a>' * 40}",
        "<h1>Join</h1><form><input type=password><input type=password></form>",
    ],
)
def test_a_page_that_merely_has_such_a_form_is_content(body):
    assert warning(body) is None


def test_a_shell_with_a_hidden_form_is_empty_and_so_can_be_rendered():
    assert warning(f"<title>A topic</title><script src=/app.js></script>{HIDDEN_FORM}") == "empty"
