"""Reads what is no web page: PDFs, office files and plain text."""
