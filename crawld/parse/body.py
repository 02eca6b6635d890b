"""A document's bytes, which for a large one lie in a file."""

from crawld.model.parsing import Document


def body_of(document: Document, limit: int | None = None) -> bytes:
    """All of it, or its first `limit` bytes."""
    if not document.path:
        return document.data[:limit]
    with open(document.path, "rb") as file:
        return file.read(limit)
