"""Finds a page's main content: by rules where the markup settles it, and else by a block scorer."""
