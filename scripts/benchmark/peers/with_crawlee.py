"""The benchmark's work in Crawlee, with its queue in memory and its pages in one JSONL file."""

import asyncio
import json
import sys

from crawlee import ConcurrencySettings, Glob
from crawlee.crawlers import ParselCrawler, ParselCrawlingContext
from crawlee.storage_clients import MemoryStorageClient


async def main(seed: str) -> None:
    scope = Glob(seed.rpartition("/")[0] + "/**")
    crawler = ParselCrawler(
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(
            min_concurrency=50, desired_concurrency=50, max_concurrency=50
        ),
        configure_logging=False,
    )
    with open("pages.jsonl", "w") as pages:

        @crawler.router.default_handler
        async def handle(context: ParselCrawlingContext) -> None:
            html = (await context.http_response.read()).decode(errors="replace")
            print(json.dumps({"url": context.request.url, "html": html}), file=pages)
            await context.enqueue_links(include=[scope])

        await crawler.run([seed])


asyncio.run(main(sys.argv[1]))
