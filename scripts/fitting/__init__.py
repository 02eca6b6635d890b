"""Fits the block scorer that finds main content."""
