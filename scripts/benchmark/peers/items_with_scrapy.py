"""The rows of the benchmark's `items` part, by a Scrapy spider that is tuned by hand for speed."""

import sys
from collections.abc import Iterator
from typing import Any
from urllib.parse import urljoin

from lxml.etree import XPath
from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse

CARDS = XPath("//li[@class='card']")
NAME, LINK = XPath("string(.//h3)", smart_strings=False), XPath("string(.//a/@href)")
PRICE = XPath("string(.//*[@class='price'])", smart_strings=False)
OLD_PRICE = XPath("string(.//del)", smart_strings=False)
TAGS = XPath(".//*[@class='tag']/text()", smart_strings=False)
PAGES = XPath("//nav/a/@href", smart_strings=False)


def number(text: str) -> float | None:
    return float(text.strip(" €").replace(".", "").replace(",", ".")) if text else None


class Shop(Spider):
    name = "shop"
    start_urls = (sys.argv[1],)
    seen = set(start_urls)  # noqa: RUF012

    def parse(self, response: HtmlResponse) -> Iterator[Any]:
        root, url = response.selector.root, response.url
        for card in CARDS(root):
            yield {
                "name": NAME(card),
                "link": urljoin(url, LINK(card)),
                "price": number(PRICE(card)),
                "old_price": number(OLD_PRICE(card)),
                "tags": TAGS(card),
                "page_url": url,
            }
        for link in {urljoin(url, href) for href in PAGES(root)} - self.seen:
            self.seen.add(link)
            yield Request(link, dont_filter=True)


process = CrawlerProcess(
    {
        "FEEDS": {f"items-products.{kind}": {"format": kind} for kind in ("jsonl", "csv")},
        "LOG_LEVEL": "WARNING",
        "ROBOTSTXT_OBEY": True,
        "TELNETCONSOLE_ENABLED": False,
        "COOKIES_ENABLED": False,
        "RETRY_ENABLED": False,
        "DOWNLOAD_DELAY": 0,
        "CONCURRENT_REQUESTS": 50,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 50,
    }
)
process.crawl(Shop)
process.start()
