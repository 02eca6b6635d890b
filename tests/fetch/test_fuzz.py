"""Any bytes, in any pieces, give a result or a FetchError, and the pieces make no difference."""

import gzip
import io
import itertools
import sys
import zlib

import brotli
from hypothesis import example, given, settings
from hypothesis import strategies as st

from crawld.fetch.decoding import decode
from crawld.fetch.wire import MAX_CHUNK_LINE, Reader, parse_head
from crawld.model.http import FetchError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
STARTS = [b"", b"HTTP/1.1 200 OK\r\n", b"\nhttp/1 103\n\nHTTP/1.0 404\n", CHUNKED]
WORDS = [*STARTS, b"\r\n", b"\n", b"\r", b" ", b":", b"0", b"2", b"1\r\na\r\n", b"Content-Length:"]
ENCODERS = [
    ("gzip", gzip.compress),
    ("gzip", lambda data: gzip.compress(data[:3]) + gzip.compress(data[3:])),
    ("gzip", lambda data: _named_gzip(data)),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=2)),
    ("zstd", lambda data: zstd.compress(data[:3]) + zstd.compress(data[3:])),
]

splits = st.lists(st.integers(1, 40), min_size=1, max_size=5)
noise = st.lists(st.sampled_from(WORDS) | st.binary(max_size=3), max_size=15).map(b"".join)


def _named_gzip(data):
    with gzip.GzipFile("page.html", "wb", fileobj=(buffer := io.BytesIO())) as file:
        file.write(data)
    return buffer.getvalue()


def receiver(data, sizes):
    stream, turns = io.BytesIO(data), itertools.cycle(sizes)
    return lambda most=1 << 30: stream.read(min(most, next(turns)))


def read(data, sizes):
    reader = Reader(receiver(data, sizes))
    try:
        head = reader.head()
        return head, b"".join(reader.payload(head, "GET"))
    except FetchError as error:
        return error.failure.error


def decoded(data, coding, sizes):
    try:
        return b"".join(decode(iter(receiver(data, sizes), b""), [coding], cut=False))
    except FetchError as error:
        return error.failure.error


@settings(max_examples=400)
@given(st.sampled_from(STARTS), noise, splits)
@example(CHUNKED, b"1;" + b"x" * 2 * MAX_CHUNK_LINE + b"\r\na\r\n0\r\n\r\n", [40])
def test_a_response_reads_the_same_however_it_arrives(start, rest, sizes):
    assert read(start + rest, sizes) == read(start + rest, [1 << 20])


def test_folded_lines_join_their_header():
    head = parse_head(b"HTTP/1.1 200 OK\r\n A: 1\r\nB:\r\n b \r\n \r\n\tc: d\r\nE: f\r\n\r\n")
    assert head.headers == {"a": ["1"], "b": ["b c: d"], "e": ["f"]}


@settings(max_examples=300)
@given(st.sampled_from(ENCODERS), st.binary(max_size=50), st.sampled_from([1, 9, 20_000]), splits)
def test_what_was_encoded_comes_back_however_it_arrives(encoder, text, times, sizes):
    coding, encode = encoder
    assert decoded(encode(text * times), coding, sizes) == text * times
    assert decoded(encode(text * times), coding, [1 << 20]) == text * times
    assert decoded(encode(text * times)[:-1], coding, sizes) == "incomplete"


@settings(max_examples=300)
@given(st.sampled_from(ENCODERS), st.integers(0, 60), st.binary(max_size=4), splits)
def test_a_damaged_stream_gives_bytes_or_a_fetch_error(encoder, place, damage, sizes):
    coding, encode = encoder
    data = encode(b"some text, some more text" * 9)
    result = decoded(data[:place] + damage + data[place + 1 :], coding, sizes)
    assert isinstance(result, bytes) or result in ("protocol", "incomplete")


def test_steps_that_give_nothing_are_not_passed_on_to_be_held():
    assert list(decode(iter([gzip.compress(b"") * 1000]), ["gzip"], cut=False)) == []
