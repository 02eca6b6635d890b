import html
import re
import socket
import struct
import threading

import pytest

from tests.support import outside
from tests.support.program import job, wait_until
from tests.support.site import Reply, folder, page


def test_the_apache_manual_reads_right_in_every_language_and_charset(crawld, site):
    root = outside.folder("/usr/share/doc/apache2-doc/manual", "apache2-doc")
    site.default = folder(root)  # its Content-Type names no charset

    pages = crawld.crawl(job(site.url("/index.html"), politeness={"per_host": 4})).pages

    charsets, languages = set(), set()
    for path, record in pages.items():
        if record["status"] != 200 or not path.endswith(".html") or path == "/index.html":
            continue
        data = (root / path[1:]).read_bytes()
        name = re.search(rb"charset=([\w-]+)", data)[1].decode()
        source = data.decode({"EUC-KR": "cp949", "ISO-8859-1": "cp1252"}.get(name, name))
        title = re.search(r"<title>(.*?)</title>", source, re.S)[1]
        assert record["title"] == " ".join(html.unescape(title).split()), path
        for paragraph in re.findall(r"<p>([^<]+)</p>", re.sub(r"(?s)<!--.*?-->", "", source))[:3]:
            assert "".join(html.unescape(paragraph).split()) in "".join(record["text"].split()), (
                path
            )
        charsets.add(name)
        languages.add(record["language"])
    assert charsets == {"UTF-8", "EUC-KR", "ISO-8859-1"}
    assert languages >= {"da", "de", "en", "es", "fr", "ja", "ko", "pt-br", "ru", "tr", "zh-cn"}


def test_urls_are_sent_and_recorded_as_the_standard_spells_them(crawld, site):
    odd = ["/%7Eu", "/a%2fb", "/?a[]=1", "/%zz", "//double"]
    site["/"] = page(*(site.url(path) for path in odd))

    pages = crawld.crawl(job(site.url())).pages

    assert sorted(site.paths()) == sorted(pages) == sorted(["/", *odd])


def test_endless_url_spaces_end_by_themselves_and_are_counted(crawld, site):
    def deeper(hit):
        if "/d/" in hit.path:
            return page("d/", title=hit.path)
        return page(hit.path + ("&x=1" if "?" in hit.path else "x" * 900))

    site["/"] = page("/p?q", "/d/", "/long")
    site["/robots.txt"] = Reply(404)
    site.default = deeper

    manifest = crawld.crawl(job(site.url())).manifest

    assert manifest["counts"]["skipped"] == {"url_params": 1, "url_segments": 1, "url_length": 1}


def test_control_characters_from_a_site_reach_neither_terminal_nor_log(crawld, sites):
    site, hostile = sites(), "\x1b[2J\x9b\rerror: forged"
    broken = Reply(200, b"junk", {"Content-Encoding": "gzip", "Content-Type": hostile})
    site["/robots.txt"] = f"Sitemap: /{hostile}"
    site["/"] = page(f"/{hostile}", "/broken", title=hostile)
    site["/broken"] = broken
    crawld.serve().drop(job(site.url(), sitemaps=True, fetch={"retries": 0}))
    (crawld.spool / f"{hostile}\nerror: forged.yaml").write_text('"\\e[2J\\nerror: forged": 1')

    crawld.wait_for()
    wait_until(lambda: "rejected" in crawld.log)

    shown = [crawld(*args).stdout for args in (["status"], ["status", "job"], ["workers"])]
    for text in [(crawld.root / "daemon.log").read_bytes().decode(), *shown]:
        assert text.replace("\n", "").isprintable()
    assert all(re.match(r"\d{4}-\d\d-\d\dT", line) for line in crawld.log.splitlines())


class NameServer:
    """Answers A queries from a table of lists, in turn, and never answers for `stall*`."""

    def __init__(self):
        self.table, self.asked = {}, set()
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind(("127.0.0.1", 0))
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        while (received := self.socket.recvfrom(512))[0]:
            query, client = received
            labels, at = [], 12
            while size := query[at]:
                labels.append(query[at + 1 : at + 1 + size].decode())
                at += 1 + size
            name, answer = ".".join(labels), b""
            self.asked.add(name)
            if (addresses := self.table.get(name)) and query[at + 1 : at + 3] == b"\0\1":
                address = addresses.pop(0) if len(addresses) > 1 else addresses[0]
                answer = struct.pack("!HHHIH", 0xC00C, 1, 1, 0, 4) + socket.inet_aton(address)
            header = struct.pack("!HHHHH", 0x8180 if addresses else 0x8183, 1, bool(answer), 0, 0)
            if not name.startswith("stall"):
                self.socket.sendto(query[:2] + header + query[12 : at + 5] + answer, client)


@pytest.fixture
def names(crawld):
    """The only name server that the program knows."""
    server = NameServer()
    crawld.env |= {
        "GEVENT_RESOLVER_NAMESERVERS": "127.0.0.1",
        "GEVENTARES_UDP_PORT": str(server.socket.getsockname()[1]),
        "GEVENTARES_TIMEOUT": "100",
    }
    yield server
    server.socket.sendto(b"", server.socket.getsockname())


def test_stalled_and_impossible_names_do_not_delay_a_good_one(crawld, site, names):
    names.table["good.test"] = ["127.0.0.1"]
    site["/"] = page()
    stalled = [f"http://stall{n}.test/" for n in range(50)]
    impossible = ["http://a..test/", f"http://{'x' * 70}.test/", "http://unknown.test/"]
    crawld.serve().drop(job(*stalled, name="stalled", fetch={"timeout": "5m"}))
    wait_until(lambda: len(names.asked) >= 50)

    good = f"http://good.test:{site.port}/"
    crawld.drop(job(*impossible, good, fetch={"retries": 0}))

    errors = {url: record["error"] for url, record in crawld.wait_for().records.items()}
    assert errors == {good: None, **dict.fromkeys(impossible, "dns")}
    assert crawld.status("stalled")["pending"] == 50


def test_the_guard_checks_every_connection_however_its_address_is_spelt(crawld, sites, names):
    crawld.configure(network={"allow": ["127.0.0.1"]})
    allowed, refused = sites(), sites("127.0.0.2")
    names.table |= {"inner.test": ["127.0.0.2"], "fickle.test": ["127.0.0.1", "127.0.0.2"]}
    allowed["/robots.txt"] = Reply(404, headers={"Connection": "close"})
    allowed["/"] = page()
    hosts = ["inner.test", "2130706434", "0x7f.2/hex", "0177.0.0.02/octal", "[::ffff:127.0.0.2]"]
    seeds = [f"http://{h.partition('/')[0]}:{refused.port}/{h.partition('/')[2]}" for h in hosts]
    fickle = f"http://fickle.test:{allowed.port}/"
    crawld.serve().drop(
        job(*seeds, fickle, allowed.url(), sitemaps=[refused.url("/sitemap.xml")]),
        job(*seeds, name="no-robots", politeness={"robots": False}),
        job(allowed.url(), name="proxied", fetch={"proxy": refused.url("")}),
    )

    for name, count in (("job", 6), ("no-robots", 5), ("proxied", 1)):
        records = crawld.wait_for(name).records.values()
        assert [r["error"] for r in records if r["outcome"] != "fetched"] == ["address"] * count
    assert refused.log == []
    assert allowed.paths() == ["/"]
