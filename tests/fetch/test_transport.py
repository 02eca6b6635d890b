"""What the transport must do, with and without a proxy, over HTTP and HTTPS."""

import gzip
import hashlib
import itertools
import socket
import ssl
import sys
import threading
import tracemalloc
import zlib

import brotli
import gevent
import gevent.socket
import pytest
import requests
import trustme

from crawld.fetch.client import Client
from crawld.fetch.guard import Guard
from crawld.fetch.tls import Trust
from crawld.model.http import Failure, Request
from crawld.model.url import authority_of, resolve
from crawld.runtime.scratch import Scratch
from tests.support.program import wait_until
from tests.support.proxy import Proxy
from tests.support.site import Raw, Reply, redirect

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

TEXT = b"".join(b"line %d\n" % n for n in range(70_000))  # large enough for a temporary file
OK = b"HTTP/1.1 200 OK\r\n"
CHUNKED = OK + b"Transfer-Encoding: chunked\r\n\r\n"
CODINGS = {
    "gzip": gzip.compress(TEXT, 1),
    "X-GZIP": gzip.compress(TEXT[:9]) + gzip.compress(TEXT[9:], 1) + b"\0\0junk",
    "deflate": zlib.compress(TEXT, 1),
    "identity, deflate": zlib.compress(TEXT, 1, wbits=-15),
    "br": brotli.compress(TEXT, quality=1),
    "zstd": zstd.compress(TEXT),
    "gzip, br": brotli.compress(gzip.compress(TEXT, 1), quality=1),
    "utf-8": TEXT,
}


def server_context(authority, *names):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names).configure_cert(context)
    return context


def content(response):
    assert not isinstance(response, Failure), response
    return b"".join(response.body.chunks())


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture(scope="module")
def trust(authority):
    with authority.cert_pem.tempfile() as path:
        yield Trust(path)


@pytest.fixture
def proxies():
    made = []
    yield lambda **options: made.append(Proxy(**options)) or made[-1]
    for each in made:
        each.stop()


@pytest.fixture
def get(trust, tmp_path):
    guard = Guard(["127.0.0.1/32"], resolve=lambda name: ["127.0.0.1"])
    client = Client(guard, trust, Scratch(tmp_path))

    def get(url, proxy=None, max_size=5_000_000, method="GET", body=b"", headers=(), verify=True):
        headers = (("Host", authority_of(url)), ("User-Agent", "test"), *headers)
        headers += (("Content-Length", str(len(body))),) if body else ()
        return client.fetch(Request(url, headers, 30, max_size, proxy, method, body, verify))

    yield get
    client.close()


@pytest.fixture(params=["direct", "proxied"])
def fetch(request, get, proxies):
    proxy = proxies().url() if request.param == "proxied" else None
    return lambda url, **options: get(url, proxy, **options)


@pytest.fixture(params=["http", "https"])
def web(request, sites, authority):
    return sites(tls=server_context(authority, "127.0.0.1") if request.param == "https" else None)


def test_a_response_keeps_its_exact_head_and_has_a_digest(fetch, web):
    head = OK + b"x-Odd:  caf\xe9\r\nX-Odd: 2\r\nContent-Length: 2\r\n\r\n"
    web["/"] = Raw(head + b"hi")
    response = fetch(web.url())
    assert (content(response), response.head) == (b"hi", head)
    assert response.headers["x-odd"] == ["caf\xe9", "2"]
    assert response.digest == f"sha256:{hashlib.sha256(b'hi').hexdigest()}"
    assert web.log[0].headers.keys() - {"accept-encoding"} == {"host", "user-agent"}


def test_a_certificate_needs_the_right_name_and_a_known_authority(fetch, sites, authority):
    named = sites(tls=server_context(authority, "site.test"))
    stranger = sites(tls=server_context(trustme.CA(), "127.0.0.1"))
    for url in (named.url(), f"https://other.test:{named.port}/", stranger.url()):
        assert fetch(url).error == "tls"
    assert named.log == stranger.log == []
    assert fetch(f"https://site.test:{named.port}/").status == 404


def test_an_unverified_connection_never_serves_a_request_that_verifies(fetch, sites):
    stranger = sites(tls=server_context(trustme.CA(), "other.test"))
    assert [fetch(stranger.url(), verify=False).status for _ in range(2)] == [404, 404]
    assert fetch(stranger.url()).error == "tls"
    assert [hit.connection for hit in stranger.log] == [1, 1]


def test_a_proxys_own_certificate_is_always_verified(get, proxies, sites, authority):
    stranger = sites(tls=server_context(trustme.CA(), "127.0.0.1"))
    known = proxies(tls=server_context(authority, "127.0.0.1"))
    unknown = proxies(tls=stranger.tls)
    assert get(stranger.url(), known.url(), verify=False).status == 404
    for url in (stranger.url(), sites().url()):
        failure = get(url, unknown.url(), verify=False)
        assert (failure.error, failure.detail.startswith("the proxy: ")) == ("tls", True)
    assert unknown.log == []


def tls12_context(authority, cipher):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(context)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(cipher)
    return context


@pytest.mark.parametrize("cipher", ["AES128-GCM-SHA256", "ECDHE-RSA-AES128-SHA"])
def test_a_server_with_only_an_older_cipher_is_fetched(fetch, sites, authority, cipher):
    site = sites(tls=tls12_context(authority, cipher))
    site["/"] = "page"
    assert content(fetch(site.url())) == content(fetch(site.url(), verify=False)) == b"page"


def test_a_server_that_would_not_encrypt_is_refused_for_that(fetch, sites, authority):
    failure = fetch(sites(tls=tls12_context(authority, "eNULL:@SECLEVEL=0")).url())
    assert (failure.error, "HANDSHAKE_FAILURE" in failure.detail) == ("tls", True)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_server_that_wants_a_client_certificate_is_named_as_such(get, sites, authority, version):
    context = server_context(authority, "127.0.0.1")
    context.maximum_version = version
    context.verify_mode = ssl.CERT_REQUIRED
    site = sites(tls=context)
    wanted = Failure("tls", "the server wants a client certificate, and crawld has none")
    assert get(site.url()) == wanted
    context.verify_mode = ssl.CERT_OPTIONAL
    assert get(site.url()).status == 404


def test_the_wish_for_a_certificate_is_seen_inside_a_tls_proxy(get, proxies, sites, authority):
    context = tls12_context(authority, "DEFAULT")
    context.verify_mode = ssl.CERT_REQUIRED
    proxy = proxies(tls=server_context(authority, "127.0.0.1"))
    assert "client certificate" in get(sites(tls=context).url(), proxy.url()).detail


def test_the_wish_for_a_certificate_is_read_even_if_the_request_cannot_be_sent(
    get, sites, authority
):
    context = server_context(authority, "127.0.0.1")
    context.verify_mode = ssl.CERT_REQUIRED
    failure = get(sites(tls=context).url(), method="POST", body=TEXT * 30)
    assert (failure.error, "client certificate" in failure.detail) == ("tls", True)


def test_one_connection_serves_every_kind_of_framed_response(fetch, sites, authority):
    site = sites(tls=server_context(authority, "127.0.0.1"))  # a tunnel shows reuse end to end
    chunks = Raw(CHUNKED + b"1;x=y\r\na\r\n0\r\nTrailer: 1\r\n\r\n", close=False)
    site["/"] = [Reply(body=TEXT), chunks, Reply(204), Reply(304, "x"), Reply(), Reply(body="z")]
    assert [content(fetch(site.url())) for _ in range(6)] == [TEXT, b"a", b"", b"", b"", b"z"]
    assert content(fetch(site.url(), method="HEAD")) == b""
    assert content(fetch(site.url())) == b"z"
    assert {hit.connection for hit in site.log} == {1}


def test_a_connection_with_unread_bytes_is_not_used_again(fetch, web):
    web["/"] = [Reply(body=TEXT), Raw(OK + b"Content-Length: 1\r\n\r\nabc", close=False), "next"]
    assert content(fetch(web.url(), max_size=10)) == TEXT[:10]
    assert [content(fetch(web.url())) for _ in range(2)] == [b"a", b"next"]


@pytest.mark.parametrize("farewell", [b"", b"HTTP/1.1 408 Timeout\r\nContent-Length: 0\r\n\r\n"])
def test_a_kept_connection_that_the_server_gives_up_costs_no_attempt(fetch, web, farewell):
    web["/"] = [Raw(OK + b"Content-Length: 1\r\n\r\n1"), "2", Raw(farewell), "3"]
    assert [content(fetch(web.url())) for _ in range(3)] == [b"1", b"2", b"3"]


def test_a_post_is_sent_with_its_body_and_only_once(fetch, web):
    web["/"] = ["leaves a connection open", Raw(b""), "never asked for"]
    fetch(web.url())

    assert fetch(web.url(), method="POST", body=b"news").error == "incomplete"

    assert [(hit.method, hit.body) for hit in web.log] == [("GET", b""), ("POST", b"news")]


def test_a_post_does_not_fail_on_a_connection_that_the_server_closed_while_idle(fetch, web):
    web["/"] = [Raw(OK + b"Content-Length: 0\r\n\r\n"), "taken"]
    fetch(web.url())

    assert content(fetch(web.url(), method="POST", body=b"news")) == b"taken"


def test_a_new_connection_with_no_answer_is_not_tried_again(fetch, web):
    web["/"] = Raw(b"")
    assert fetch(web.url()).error == "incomplete"
    assert len(web.log) == 1


def test_the_url_is_sent_as_resolved(fetch, web):
    targets = ["/%7Eu", "/a%2fb", "/?a[]=1", "//x", "/%zz", "/a?", "/caf%E9?q={|}"]
    for target in targets:
        assert fetch(resolve(web.url(target))).status == 404
    assert web.paths() == targets


def test_each_content_coding_is_undone_and_the_payload_kept(fetch, web):
    for coding, payload in CODINGS.items():
        web["/"] = Reply(body=payload, headers={"Content-Encoding": coding})
        response = fetch(web.url())
        assert content(response) == TEXT, coding
        assert (b"".join(response.payload.chunks()), response.truncated) == (payload, False)


@pytest.mark.parametrize("coding", ["gzip", "deflate", "br", "zstd"])
def test_half_a_stream_is_incomplete_unless_the_limit_cut_it(fetch, site, coding):
    half = len(CODINGS[coding]) // 2
    head = OK + b"Content-Encoding: %b\r\n\r\n" % coding.encode()
    site["/"] = [Raw(head + CODINGS[coding][:half]), Raw(head + CODINGS[coding])]
    assert fetch(site.url()).error == "incomplete"
    response = fetch(site.url(), max_size=half)
    assert response.truncated and TEXT.startswith(content(response))


@pytest.fixture(scope="module")
def bombs():
    block, stream = b"a" * 2**20, brotli.Compressor(quality=3)
    return {
        "gzip": gzip.compress(block * 32) * 32,
        "zstd": zstd.compress(block * 32) * 32,
        "br": b"".join(stream.process(block) for _ in range(128)) + stream.finish(),
    }


@pytest.mark.parametrize("coding", ["gzip", "br", "zstd"])
def test_a_bomb_stops_at_the_limit_with_flat_memory(fetch, site, bombs, coding):
    site["/"] = Reply(body=bombs[coding], headers={"Content-Encoding": coding})
    tracemalloc.start()
    try:
        response = fetch(site.url(), max_size=40_000_000)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (response.body.size, response.truncated) == (40_000_000, True)
    assert peak < 12_000_000


@pytest.mark.parametrize(
    "answer",
    [
        b"HTTP/1.1 103 Early\r\nLink: </a>\r\n\r\nHTTP/1.1 100 Go\r\n\r\n" + OK + b"\r\npage",
        b"HTTP/1.1 200 OK\nContent-Length: 4\n\npage",
        b"\r\nHTTP/1.1  200\r\nContent-Length: 4\r\n\r\npage",
        OK + b"X-A: b\r\n c\r\nX-Foo : a\r\nno colon\r\nA B: c\r\nContent-Length : 4\r\n\r\npage!",
        OK + b"Content-Length: 4\r\nContent-Length: 4\r\n\r\npage!",
        OK + b"Content-Length: many\r\n\r\npage",
        OK + b"X: y\r\n" * 500 + b"\r\npage",
        b"HTTP/1.0 200 OK\r\n\r\npage",
        b"HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n2\npa\n2 \nge\n0\n\n",
        OK + b"Content-Length: 1\r\nTransfer-Encoding: Chunked\r\n\r\n4\r\npage\r\n0\r\n",
    ],
    ids=itertools.count(),
)
def test_a_sloppy_response_gives_the_page(fetch, site, answer):
    site["/"] = Raw(answer)
    response = fetch(site.url())
    assert (content(response), response.status) == (b"page", 200)


@pytest.mark.parametrize("lengths", [[5], [10**7], [1, 2]])
def test_a_transfer_coding_overrides_the_length(fetch, web, lengths):
    declared = b"".join(b"Content-Length: %d\r\n" % length for length in lengths)
    web["/"] = Raw(OK + b"Transfer-Encoding: gzip\r\n" + declared + b"\r\n" + CODINGS["gzip"])
    response = fetch(web.url())
    assert (content(response), response.truncated) == (TEXT, False)


@pytest.mark.parametrize(
    ("content_range", "truncated"),
    [
        ("bytes 0-3/10", True),
        ("bytes 6-9/10", True),
        ("bytes 0-3/*", True),
        (None, True),
        ("bytes 0-3/4", False),
    ],
)
def test_a_part_that_was_not_asked_for_is_truncated(get, site, content_range, truncated):
    site["/"] = Reply(206, "page", {"Content-Range": content_range})
    response = get(site.url())
    assert (content(response), response.truncated) == (b"page", truncated)
    assert not get(site.url(), headers=[("Range", "bytes=0-3")]).truncated


def test_the_first_part_of_a_compressed_body_is_read_as_far_as_it_goes(get, site):
    headers = {"Content-Range": "bytes 0-999/9999", "Content-Encoding": "gzip"}
    site["/"] = Reply(206, CODINGS["gzip"][:1000], headers)
    response = get(site.url())
    assert response.truncated and content(response).startswith(TEXT[:100])


def test_gzip_without_its_trailer_is_the_page(get, site):
    site["/"] = Reply(body=CODINGS["gzip"][:-8], headers={"Content-Encoding": "gzip"})
    response = get(site.url())
    assert (content(response), response.truncated) == (TEXT, False)


def test_what_follows_the_end_of_brotli_is_ignored(get, site):
    site["/"] = Reply(body=brotli.compress(TEXT[:9000]) + b"\n", headers={"Content-Encoding": "br"})
    assert content(get(site.url())) == TEXT[:9000]


def test_a_broken_response_is_a_failure_of_its_kind(fetch, web):
    for answer, error in [
        (OK + b"Content-Length: 10\r\n\r\nabc", "incomplete"),
        (CHUNKED + b"3\r\nabc\r\n", "incomplete"),
        (OK + b"X: y", "incomplete"),
        (CHUNKED + b"-1\r\nabc\r\n", "protocol"),
        (CHUNKED + b"1\r\nabc\r\n0\r\n\r\n", "protocol"),
        (OK + b"Content-Length: 1\r\nContent-Length: 2\r\n\r\nab", "protocol"),
        (OK + b"Content-Encoding: gzip\r\n\r\nthis is not compressed at all", "protocol"),
        (b"SSH-2.0\r\n", "protocol"),
        (itertools.chain([OK], itertools.repeat(b"X: y\r\n" * 999)), "protocol"),
        (itertools.repeat(b"HTTP/1.1 100 Continue\r\n\r\n" * 999), "protocol"),
        (itertools.chain([CHUNKED], itertools.repeat(b"0" * 999)), "protocol"),
    ]:
        web["/"] = Raw(answer)
        assert fetch(web.url()).error == error, answer


def test_a_redirect_is_returned_whatever_its_location_and_body(fetch, site):
    head = b"HTTP/1.1 302 Found\r\nLocation: http://[oops\r\n\r\n"
    site["/"] = Raw(itertools.chain([head], itertools.repeat(b"x" * 9999)))
    response = fetch(site.url(), max_size=1000)
    assert (response.status, response.body.size, response.truncated) == (302, 1000, True)


@pytest.mark.parametrize("stage", ["handshake", "headers", "body"])
def test_killing_a_fetch_closes_its_socket(fetch, stage):
    with gevent.socket.socket() as listener, gevent.Timeout(60):
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        scheme = "https" if stage == "handshake" else "http"
        worker = gevent.spawn(fetch, f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/")
        with listener.accept()[0] as sock:
            assert sock.recv(65536)
            sock.sendall({"handshake": b"\x16", "headers": OK, "body": OK + b"\r\nx"}[stage])
            gevent.sleep(0.05)
            assert not worker.dead
            worker.kill()  # its result keeps the traceback, so no garbage collector is helping
            assert _closed(sock)


def _closed(sock):
    try:
        while sock.recv(65536):
            pass
    except ConnectionResetError:
        pass
    return True


@pytest.mark.parametrize(("login", "spelt"), [("u:p@ß€", "u:p%40%C3%9F%E2%82%AC"), ("key:", "key")])
def test_the_proxy_alone_gets_its_password(get, proxies, web, login, spelt):
    proxy = proxies(login=login)
    assert get(web.url(), proxy.url().replace("//", f"//{spelt}@")).status == 404
    assert "proxy-authorization" not in web.log[0].headers
    assert b"Proxy" not in get(web.url(), proxy.url().replace("//", f"//{spelt}@")).request_head
    refused = get(web.url(), proxy.url().replace("//", "//u:wrong@"))
    cause = "the proxy refused the user and password in fetch.proxy (status 407)"
    assert refused == Failure("connect", cause)


def test_a_proxy_that_wants_a_login_is_not_taken_for_the_site(get, proxies, web):
    cause = "the proxy wants a user and password in fetch.proxy (status 407)"
    assert get(web.url(), proxies(login="u:p").url()) == Failure("connect", cause)
    web["/"] = Reply(407)
    assert get(web.url()).status == 407


def test_a_proxy_may_itself_speak_tls(get, proxies, authority, web):
    proxy = proxies(tls=server_context(authority, "127.0.0.1"))
    web["/"] = "page"
    assert [content(get(web.url(), proxy.url())) for _ in range(2)] == [b"page"] * 2
    web["/"] = Raw(OK + b"\r\n" + TEXT)  # which ends only with its connection
    assert content(get(web.url(), proxy.url(), method="POST", body=TEXT)) == TEXT
    assert web.log[-1].body == TEXT


def test_a_certificate_is_verified_inside_a_tls_proxy_too(get, proxies, sites, authority):
    proxy = proxies(tls=server_context(authority, "127.0.0.1"))
    stranger = sites(tls=server_context(trustme.CA(), "127.0.0.1"))
    assert get(stranger.url(), proxy.url()).error == "tls"
    assert stranger.log == []


def test_the_guard_covers_the_proxy_and_addresses_behind_it(get, proxies, sites):
    refused, allowed = proxies(host="127.0.0.2"), proxies()
    assert get(sites().url(), refused.url()).error == "address"
    assert get(sites("127.0.0.2").url(), allowed.url()).error == "address"
    assert refused.log == allowed.log == []


def test_ordinary_responses_read_as_they_do_in_requests(get, site):
    answers = [Reply(body=CODINGS[c], headers={"Content-Encoding": c}) for c in ("gzip", "br")]
    answers += [
        Reply(500, "é", [("Vary", "a"), ("vary", "b"), ("Empty", "")]),
        Reply(204),
        redirect("/elsewhere", 301),
        Raw(CHUNKED + b"A\r\n0123456789\r\n1\r\nx\r\n0\r\n\r\n"),
        Raw(b"HTTP/1.0 200 OK\r\nServer: old\r\n\r\n" + TEXT),
    ]
    for answer in answers:
        site["/"] = answer
        with requests.Session() as session:
            session.trust_env = False
            theirs = session.get(site.url(), allow_redirects=False)
        ours = get(site.url())
        assert (content(ours), ours.status) == (theirs.content, theirs.status_code)
        joined = {name: ", ".join(values) for name, values in ours.headers.items()}
        assert joined == dict(theirs.headers.lower_items())


@pytest.mark.parametrize("size", [10, 1_000_000])
def test_posts_do_not_pile_up_connections(fetch, web, size):
    for _ in range(5):
        assert fetch(web.url(), method="POST", body=bytes(size)).status == 404
    assert [len(hit.body) for hit in web.log] == [size] * 5
    wait_until(lambda: web.connections() <= 1)


@pytest.mark.parametrize("scheme", ["http", "https"])
@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_refusal_that_comes_before_the_body_is_sent_is_heard(get, authority, scheme, hangs_up):
    over = threading.Event()

    def refuse(listener):
        sock = listener.accept()[0]
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if scheme == "https":
            sock = server_context(authority, "127.0.0.1").wrap_socket(sock, server_side=True)
        with sock:
            sock.recv(100)
            sock.sendall(b"HTTP/1.1 413 Too Large\r\n\r\nNo")
            over.wait(0 if hangs_up else 60)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, args=[listener], daemon=True).start()
        url = f"{scheme}://127.0.0.1:{listener.getsockname()[1]}/"
        response = get(url, method="POST", body=bytes(30_000_000))
    over.set()
    assert (content(response), response.status) == (b"", 413)
