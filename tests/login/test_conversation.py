"""Each key of `fetch.login`, and each way in which one login fails."""

import msgspec
import pytest

from crawld.login.conversation import Conversation
from crawld.login.session import LoginFailed, LoginInterrupted
from crawld.model.fetch_keys import Fetch, Login
from crawld.model.http import Failure
from crawld.model.job import Job, Politeness
from crawld.model.parsing import Document
from crawld.model.settings import Settings
from crawld.model.work import Run
from crawld.parse.document import parse
from crawld.requesting.client import RunClient
from tests.support.samples import response

SITE = "https://a.example"
FORM = """<form method=post action={}><input type=hidden name=token value=t>
<input name=user><input type=password name=word></form>"""


def html(text, status=200, **headers):
    return response(status, text.encode(), content_type="text/html", **headers)


class Script:
    """Stands for the fetchers, with answers given in order, and for the parser's process."""

    def __init__(self, *answers):
        self._answers = iter(answers)
        self.requests = []

    def send(self, subrequest):
        self.requests.append(subrequest.request)
        return next(self._answers)

    def ask(self, message, is_large):
        return msgspec.msgpack.encode(parse(msgspec.msgpack.decode(message, type=Document)))

    def log_in(self, **keys):
        login = Login(**{"url": f"{SITE}/login", "fields": {"user": "me", "word": "pw"}, **keys})
        job = Job(name="job", fetch=Fetch(login=login), politeness=Politeness(robots=False))
        conversation = Conversation(RunClient(Run(1, 1, job, 0), Settings(), self, self))
        return conversation.submit(conversation.fill_in_form())

    @property
    def posts(self):
        return [(each.url, each.body) for each in self.requests if each.method == "POST"]


def test_url_may_redirect_to_the_form():
    site = Script(response(302, location="/sso/"), html(FORM.format("in")), html("Hello"))

    assert site.log_in() is False
    assert [url for url, _ in site.posts] == [f"{SITE}/sso/in"]


def test_fields_are_filled_in_by_name_beside_the_forms_own():
    site = Script(html(FORM.format("/in")), html("Hello", set_cookie="id=1"))

    assert site.log_in() is True
    assert site.posts == [(f"{SITE}/in", b"token=t&user=me&word=pw")]


def test_form_selects_one_of_several():
    site = Script(html(FORM.format("/a") + FORM.format("/b id=staff")), html("Hello"))

    site.log_in(form="#staff")

    assert [url for url, _ in site.posts] == [f"{SITE}/b"]


def test_logged_out_tells_that_the_form_was_not_taken():
    with pytest.raises(LoginFailed, match=r"still matches fetch\.login\.logged_out"):
        Script(html(FORM.format("/in")), html("Hello, guest")).log_in(logged_out="gue?st")


def test_the_page_that_a_login_leads_to_need_not_exist():
    taken = response(302, location="/home", set_cookie="id=1")

    assert Script(html(FORM.format("/in")), taken, html("", 404)).log_in()


@pytest.mark.parametrize(
    ("answer", "cause", "kind"),
    [
        (html(FORM.format("/in")), "shows the form again", LoginFailed),
        (html("No", 403), "with status 403", LoginFailed),
        (html("Wrong password"), "says that it has refused", LoginFailed),
        (html("Oops", 500), "answered 500", LoginInterrupted),
        (Failure("timeout", "no answer"), "/in: no answer", LoginInterrupted),
    ],
)
def test_a_refusal_is_final_and_a_fault_is_not(answer, cause, kind):
    site = Script(html(FORM.format("/in")), answer)

    with pytest.raises(LoginFailed, match=cause) as caught:
        site.log_in()

    assert (caught.type, len(site.posts)) == (kind, 1)


@pytest.mark.parametrize(
    ("page", "cause", "kind"),
    [
        (html(FORM.format("/").replace("=user", "=id")), '"token", "id", "word"', LoginFailed),
        (html(FORM.format("https://b.example/")), "would be sent to b.example", LoginFailed),
        (html(FORM.format("http://a.example/")), "without encryption", LoginFailed),
        (Failure("connect", "refused"), "/login: refused", LoginInterrupted),
    ],
)
def test_a_form_that_does_not_fit_or_does_not_come_is_not_sent(page, cause, kind):
    site = Script(page)

    with pytest.raises(LoginFailed, match=cause) as caught:
        site.log_in()

    assert (caught.type, site.posts) == (kind, [])
