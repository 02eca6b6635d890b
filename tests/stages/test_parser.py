from msgspec.structs import replace

from crawld.model.settings import Pools, Settings
from crawld.stages.parser import LARGE
from tests.support.samples import response

HTML = {"content_type": "text/html"}


def land(pipeline, url, size):
    [flight] = [flight for flight in pipeline.fetching if flight.request.url == url]
    pipeline.dispatcher.land(flight, response(body=b"x" * size, **HTML))


def test_large_bodies_leave_one_parser_to_the_others(pipeline):
    pipeline.settings.replace(Settings(pools=Pools(parser=replace(Pools().parser, size=3))))
    large = [f"http://{n}.test/" for n in range(5)]
    pipeline.submit(*large, "http://small.test/")
    pipeline.dispatch()
    for url in large:
        land(pipeline, url, LARGE + 1)
    land(pipeline, "http://small.test/", 100)

    assert len(pipeline.parse_queue) == 3
    pipeline.parse()
    assert len(pipeline.commit_queue) == 6
