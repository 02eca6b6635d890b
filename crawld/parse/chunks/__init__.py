"""Cuts a page's content into chunks, each small enough to embed."""
