"""Parses one page in this process, as a parser child would."""

import json

from crawld.model.parsing import Document, Options
from crawld.parse.document import parse


def read(body, content="markdown", content_type="text/html", **options):
    data = body.encode() if isinstance(body, str) else body
    url = "http://site.test/d/p"
    return parse(Document("page", url, content_type, data, None, Options(content, **options)))


def content(body, kind="markdown", **options):
    return json.loads(read(body, kind, **options).content)
