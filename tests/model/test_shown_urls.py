from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawld.model.shown_urls import MAX_URL, shown_url, with_safe_urls, with_shown_urls


@pytest.mark.parametrize("form", ["{}{}", "{1}{0}", "{0}{1}{0}"], ids=["end", "start", "middle"])
@pytest.mark.parametrize("length", [30, 1000])
def test_long_urls_are_readable_and_differ_wherever_they_did(form, length):
    paths = [form.format("статья" * length, number) for number in (1, 2)]

    one, other = (shown_url(f"http://a.test/{quote(path)}") for path in paths)

    assert one != other
    assert "статья" * 30 in one
    assert len(one) <= MAX_URL
    assert shown_url(one) == one


@pytest.mark.parametrize(
    "query",
    [
        *("_wpnonce=Hush", "a=1&api_key=Hush", "X-Amz-Signature=Hush&b", "sig=Hush", "sid=Hush"),
        *("PHPSESSID=Hush", "jwt=Hush", "code=Hush", "next=%2Fx%3Ftoken%3DHush", "a#token=Hush"),
        *("t=Hush9f86d081884c7d65", "u=eyJhbGciOiJIUzI1NiJ9.Hush", "r=%2Fx%3Fcode%3DHush"),
        *("bearer=Hush", "Authorization=Hush", "auth_key=Hush"),
    ],
)
def test_a_parameter_that_looks_like_a_credential_has_no_value(query):
    text = f"the seed http://a.test/?{query}: status 404"

    for shown in (with_shown_urls(text), with_safe_urls(text)):
        assert "Hush" not in shown
        assert shown.endswith(": status 404")


def test_other_parameters_stay_and_a_url_stays_one_word():
    url = "http://a.test/a%20b?author=me&keyword=x&title=Secret&key=intro&monkey=M1&code=DE"
    url += "&page=HowToWriteWikiPages&day=2024-01-15T10:00&title=Release_notes_1.39"

    assert shown_url(url) == url


@given(st.text(st.sampled_from("xn-:/%?#@[].Ee0я\udcff\0 ")))
def test_any_text_can_be_shown(text):
    assert with_shown_urls(f"http://xn--{text} http://{text}").isprintable()
