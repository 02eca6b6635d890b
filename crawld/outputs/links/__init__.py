"""The link report."""
