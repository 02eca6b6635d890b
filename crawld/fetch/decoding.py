"""Undoes content codings, a bounded piece at a time, so that a bomb costs no memory."""

import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from isal import isal_zlib

from crawld.model.http import FetchError
from crawld.runtime.body import CHUNK

MAX_CODINGS = 4
# zstd is read but not asked for, since the tools that replay archives cannot read it. All jobs ask
# alike, or they could not share a request.
ACCEPT_ENCODING = "gzip, deflate, br"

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


def _gzip(chunks: Chunks) -> Chunks:
    return _inflate(chunks, lambda _: isal_zlib.decompressobj(31), b"\x1f\x8b")


def _deflate(chunks: Chunks) -> Chunks:
    def start(data: bytes) -> Any:
        wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2]) % 31 == 0
        return zlib.decompressobj(15 if wrapped else -15)

    return _inflate(chunks, start, None)


def _inflate(chunks: Chunks, start: Callable[[bytes], Any], magic: bytes | None) -> Chunks:
    """Further members that begin with `magic` are read too; other trailing bytes are not."""
    data = _topped_up(b"", chunks)
    try:
        while data:
            stream = start(data)
            while True:
                piece = stream.decompress(data, CHUNK)
                yield piece
                if stream.eof:
                    break
                data = stream.unconsumed_tail
                if not data and len(piece) < CHUNK:
                    data = _next(chunks)
            data = _topped_up(stream.unused_data, chunks)
            if magic is None or not data.startswith(magic):
                return
    except (zlib.error, isal_zlib.error) as error:  # type: ignore[misc]
        raise ValueError(error) from None


def _brotli(chunks: Chunks) -> Chunks:
    import brotli

    stream = brotli.Decompressor()
    piece = b""
    try:
        while not stream.is_finished():
            hungry = not piece and stream.can_accept_more_data()
            piece = stream.process(_next(chunks) if hungry else b"", output_buffer_limit=CHUNK)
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


def _next(chunks: Chunks) -> bytes:
    for chunk in chunks:
        if chunk:
            return chunk
    raise EOFError


def _topped_up(data: bytes, chunks: Chunks) -> bytes:
    """`data`, made long enough to show a magic number if the stream has that much."""
    while len(data) < 2 and (chunk := next(chunks, None)) is not None:
        data += chunk
    return data


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
