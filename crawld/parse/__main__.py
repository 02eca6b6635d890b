"""A parser child: reads documents from its parent and answers with what is in them."""

import gc

if __name__ == "__main__":
    gc.disable()  # until its code is loaded

import msgspec

from crawld.model.parsing import Document, Parsed
from crawld.parse.document import parse
from crawld.runtime.child_loop import serve

_decode = msgspec.msgpack.Decoder(Document).decode
_encode = msgspec.msgpack.Encoder().encode


def answer(request: bytes) -> bytes:
    try:
        return _encode(parse(_decode(request)))
    except Exception as error:
        return _encode(Parsed(error=f"{type(error).__name__}: {error}"[:200]))
    finally:
        gc.collect(1)  # a cycle of a few objects can hold a page's whole tree


if __name__ == "__main__":
    gc.freeze()
    gc.set_threshold(20_000)  # a page makes thousands of objects, and few of them cycles
    gc.enable()
    serve(answer)
