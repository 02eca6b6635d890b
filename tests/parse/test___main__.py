import gc

import msgspec

from crawld.model.parsing import Document, Options
from crawld.parse.__main__ import answer
from crawld.parse.main_content.blocks import Block


def test_nothing_of_a_page_stays_in_a_child_once_it_has_answered(rare_collections):
    html = b"<div><p>Hi</p></div>"
    page = Document("page", "http://a.test/", "text/html", html, None, Options("markdown"))

    def blocks():
        return sum(isinstance(each, Block) for each in gc.get_objects())

    before = blocks()
    answer(msgspec.msgpack.encode(page))
    assert blocks() == before
