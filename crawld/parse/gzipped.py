"""Unpacks a body that is itself a gzip file, as sitemaps often are."""

import zlib

_MAX_LAYERS = 2  # of gzip, inside whatever Content-Encoding has undone


def gunzipped(data: bytes, most: int) -> bytes:
    """Up to `most` bytes of what it packs. Anything but gzip is returned as it is."""
    for _ in range(_MAX_LAYERS):
        if not data.startswith(b"\x1f\x8b"):
            break
        parts = []
        room = most
        while room and data.startswith(b"\x1f\x8b"):
            stream = zlib.decompressobj(31)
            try:
                parts.append(stream.decompress(data, room))
            except zlib.error:
                break
            room -= len(parts[-1])
            data = stream.unused_data
        data = b"".join(parts)
    return data
