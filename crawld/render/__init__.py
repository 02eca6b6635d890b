"""Drives one Chromium, and answers each of its requests itself."""
