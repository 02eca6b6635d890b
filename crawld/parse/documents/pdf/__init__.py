"""Finds a PDF's headings, paragraphs and tables from where its words and rules are drawn."""
