"""Reads what people write: job files and settings, with a line number for each problem."""
