import pytest

from crawld.outputs.warc.redaction import Exchange, Redactor
from crawld.outputs.warc.tokens import stand_in

TOKEN = b"k3Jd9xQ2mV7pLw4zR8tYb1Nc"
UUID = b"0b9f6c1e-3a7d-4e52-9c41-7d2f8a6b5e30"
HTML = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"
JSON = b"Content-Type: application/json"
FORM = b"Content-Type: application/x-www-form-urlencoded"


def stored(value, header, posted, url="http://a.example/"):
    """The request and the page, which has `value` with no name."""
    sent = b"POST /api HTTP/1.1\r\n%b\r\n\r\n" % header.replace(b"@", value)
    exchange = Exchange("http://a.example/api", sent, posted.replace(b"@", value), HTML)
    redactor = Redactor(url, [exchange])
    page = b"<p>%b</p>" % value
    return b"".join(redactor.request(exchange)), redactor.response(HTML, [page])[1] or page


@pytest.mark.parametrize(
    ("value", "header", "posted"),
    [
        (TOKEN, b"Cookie: a=1; PHPSESSID=@", b""),
        (TOKEN, b"Authorization: Bearer @", b""),
        (TOKEN, b"X-K: @", b""),
        (UUID, b"X-XSRF-TOKEN: @", b""),
        (b"3fa85f64d1", FORM, b"action=load&_wpnonce=@"),
        (TOKEN, JSON, b'{"a": [{"t": "@"}]}'),
        (TOKEN, b"A: b", b'--x\r\nContent-Disposition: form-data; name="t"\r\n\r\n@\r\n--x--'),
    ],
)
def test_a_token_that_is_sent_is_hidden_in_the_request_and_in_the_page(value, header, posted):
    assert value not in b"".join(stored(value, header, posted))


@pytest.mark.parametrize(
    ("value", "header", "posted"),
    [
        (b"XMLHttpRequest", b"X-Requested-With: @", b""),
        (b"http://a.example/", b"Referer: @", b""),
        (UUID, JSON, b'{"product": "@"}'),
        (TOKEN, JSON, b'{"pageToken": "@", "id": "@"}'),
        (b"getQuarterlyReportByTitle", FORM, b"action=@"),
    ],
)
def test_what_is_no_token_stays_in_the_page_and_in_what_it_posts(value, header, posted):
    request, page = stored(value, header, posted)
    assert value in page and request.endswith(posted.replace(b"@", value))


@pytest.mark.parametrize("nonce", [b"60f70c1b62", b"2684478266", b"079502934a"])
@pytest.mark.parametrize(
    "markup",
    [
        b'<a href="/post.php?post=6&amp;_wpnonce=@">',
        b'<input id="_wpnonce" name="_wpnonce" value="@">',
        b'<input name="_ajax_nonce-reply" value="@">',
        b'<script>s = {"nonce":{"send":"@"}}</script>',
    ],
)
def test_a_short_nonce_is_hidden_whatever_its_digits(markup, nonce):
    page = (markup + b'<time data-at="1700000000">').replace(b"@", nonce)
    _, kept = Redactor("http://a.example/", []).response(HTML, [page])
    assert kept == page.replace(nonce, b"[hidden]")


def test_a_page_that_posts_its_own_address_keeps_it():
    url = f"http://a.example/d/{TOKEN.decode()}"
    assert all(TOKEN in each for each in stored(TOKEN, JSON, b'{"d": "@"}', url))


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        (b"set-cookie:a=hush; Path=/", b"set-cookie: a=[hidden]; Path=/"),
        (b"Set-Cookie: a=\r\n hush", b"Set-Cookie: a=[hidden]"),
        (b"Set-Cookie: hush", b"Set-Cookie: [hidden]"),
        (b"Set-Cookie2: a=hush", b"Set-Cookie2: [hidden]"),
        (b"X-Total-Count: 12", b"X-Total-Count: 12"),
    ],
)
def test_a_cookie_is_hidden_however_it_is_set(line, kept):
    head = b"HTTP/1.1 200 OK\r\n%b\r\n\r\n"
    assert Redactor("http://a.example/", []).head(head % line) == head % kept


def stored_as(kind, body):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: %b\r\n\r\n" % kind
    return Redactor("http://a.example/", []).response(head, [body])[1] or body


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        (b"application/javascript", b'window.csrf_token="@";'),
        (b"text/javascript", b"c={apiKey:`@`};c['secret']='@'"),
        (b"text/javascript", b'get("/a?token=@&auth=@");get("/a;jsessionid=@")'),
        (b"text/javascript", b'r.setRequestHeader("X-CSRF-Token", "@")'),
        (b"text/css", b"a{background:url(/p.png?token=@)}"),
    ],
)
def test_a_named_token_is_hidden_in_scripts_and_styles(kind, body):
    assert stored_as(kind, body.replace(b"@", TOKEN)) == body.replace(b"@", stand_in(TOKEN))


def test_code_that_only_handles_tokens_stays():
    code = b"""a();token=document.getElementById("t");b?auth=form.auth.value:c;
        this.#secret=options.secret;nonce=f(),max=4294967295;x={token:"keyword.operator"}"""
    assert stored_as(b"text/javascript", code) == code
    inline = b'<script>a();token=document.getElementById("t");b?auth=form.auth.value:c</script>'
    assert stored_as(b"text/html", inline) == inline
