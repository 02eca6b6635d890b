# The text of every page under one folder of a site.
seeds: [https://example.org/docs/]
scope:
  exclude: ['/search\b', '\.(pdf|zip)$']
limits:
  max_pages: 5000
