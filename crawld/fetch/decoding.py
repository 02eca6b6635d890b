"""Undoes content codings, a bounded piece at a time, so that a bomb costs no memory.

A body is whole once its compressed data has ended, even if the checksum after that is missing.
"""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from isal import isal_zlib

from crawld.model.http import FetchError
from crawld.runtime.body import CHUNK

MAX_CODINGS = 4
# zstd is read but not asked for, since the tools that replay archives cannot read it. All jobs ask
# alike, or they could not share a request.
ACCEPT_ENCODING = "gzip, deflate, br"

_GZIP_TRAILER = 8  # bytes

Chunks = Iterator[bytes]


def known_codings(tokens: Iterable[str]) -> list[str]:
    """Browsers ignore names they do not know, such as the `utf-8` that some servers send."""
    codings = [token for token in tokens if token in _DECODERS]
    if len(codings) > MAX_CODINGS:
        raise FetchError("protocol", f"more than {MAX_CODINGS} content codings")
    return codings


def decode(
    chunks: Chunks, codings: list[str], cut: bool, pace: Callable[[Chunks], Chunks] = iter
) -> Chunks:
    """`cut` says that we cut the input ourselves, so that an early end is no fault.

    Decoders yield after each step, even with nothing to show, and `pace` sees every step.
    """
    for coding in reversed(codings):
        chunks = pace(_DECODERS[coding](chunks))
    try:
        yield from filter(None, chunks)
    except EOFError:
        if not cut:
            raise FetchError("incomplete", "the compressed body ends early") from None
    except ValueError as error:
        raise FetchError("protocol", f"the body cannot be decompressed: {error}") from None


def inflated(stream: Any, data: bytes, chunks: Chunks) -> Chunks:
    """What a zlib `stream` makes of `data` and then of `chunks`, up to its own end."""
    try:
        while True:
            piece = stream.decompress(data, CHUNK)
            yield piece
            if stream.eof:
                return
            data = stream.unconsumed_tail
            if not data and len(piece) < CHUNK:
                data = _next(chunks)
    except (zlib.error, isal_zlib.error) as error:  # type: ignore[misc]
        raise ValueError(error) from None


def _gzip(chunks: Chunks) -> Chunks:
    """Each member in turn. Browsers read no trailer, so servers omit it or get it wrong."""
    data = _topped_up(b"", chunks)
    while data:
        stream = isal_zlib.decompressobj(-15)
        yield from inflated(stream, _after_gzip_header(data, chunks), chunks)
        data = _topped_up(stream.unused_data, chunks, _GZIP_TRAILER + 2)[_GZIP_TRAILER:]
        if not data.startswith(b"\x1f\x8b"):
            return


def _after_gzip_header(data: bytes, chunks: Chunks) -> bytes:
    """RFC 1952, section 2.3."""
    data = _topped_up(data, chunks, 4)
    if not b"\x1f\x8b\x08".startswith(data[:3]):
        raise ValueError("it has no gzip header")
    flags = int.from_bytes(data[3:4])
    data = _skip(10, data, chunks)
    if flags & 4:  # an extra field
        data = _topped_up(data, chunks)
        data = _skip(2 + int.from_bytes(data[:2], "little"), data, chunks)
    for _ in range((flags & 24).bit_count()):  # a name and a comment
        while 0 not in data:
            data = _next(chunks)
        data = data.partition(b"\0")[2]
    return _skip(2, data, chunks) if flags & 2 else data  # the header's own checksum


def _deflate(chunks: Chunks) -> Chunks:
    """Bare, or in zlib's wrapper, whose checksum counts only if it is there."""
    data = _topped_up(b"", chunks)
    if not data:
        return
    wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
    stream = zlib.decompressobj(-15)
    checksum = zlib.adler32(b"")
    for piece in inflated(stream, data[2:] if wrapped else data, chunks):
        checksum = zlib.adler32(piece, checksum)
        yield piece
    trailer = _topped_up(stream.unused_data, chunks, 4)[:4]
    if wrapped and len(trailer) == 4 and int.from_bytes(trailer) != checksum:
        raise ValueError("its checksum is wrong")


def _brotli(chunks: Chunks) -> Chunks:
    """Browsers ignore what follows the end. The library does only if that is fed to it apart."""
    start = _topped_up(b"", chunks, CHUNK)
    given = 0
    try:
        for piece in _brotli_stream(chain([start], chunks)):
            given += len(piece)
            yield piece
    except ValueError as error:
        try:
            for piece in _brotli_stream(bytes([byte]) for byte in start):
                yield piece[given:]
                given = max(given - len(piece), 0)
        except EOFError:
            raise error from None


def _brotli_stream(chunks: Chunks) -> Chunks:
    import brotli

    stream = brotli.Decompressor()
    piece = b""
    try:
        while not stream.is_finished():
            is_dry = not piece and stream.can_accept_more_data()
            piece = stream.process(_next(chunks) if is_dry else b"", output_buffer_limit=CHUNK)
            yield piece
    except brotli.error as error:
        raise ValueError(error) from None


def _zstd(chunks: Chunks) -> Chunks:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    # RFC 9659 allows a window of 8 MB in HTTP; a larger one would be the sender's to choose.
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: 23}
    data = _topped_up(b"", chunks)
    try:
        while data:
            stream = zstd.ZstdDecompressor(options=options)
            yield stream.decompress(data, CHUNK)
            while not stream.eof:
                yield stream.decompress(_next(chunks) if stream.needs_input else b"", CHUNK)
            data = _topped_up(stream.unused_data, chunks)
    except zstd.ZstdError as error:
        raise ValueError(error) from None
    except EOFError:
        # Four more bytes get as far as a checksum only if nothing else was missing.
        try:
            is_whole = not stream.decompress(bytes(4), 1) and stream.eof
        except zstd.ZstdError as error:
            is_whole = "checksum" in str(error)
        if not is_whole:
            raise


def _next(chunks: Chunks) -> bytes:
    for chunk in chunks:
        if chunk:
            return chunk
    raise EOFError


def _skip(size: int, data: bytes, chunks: Chunks) -> bytes:
    while len(data) < size:
        size -= len(data)
        data = _next(chunks)
    return data[size:]


def _topped_up(data: bytes, chunks: Chunks, least: int = 2) -> bytes:
    """`data`, made at least that long if the stream has that much."""
    while len(data) < least and (chunk := next(chunks, None)) is not None:
        data += chunk
    return data


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
