"""A site's own database, `site.sqlite`: its pages, what they said before, and how they changed."""
