"""Full-text search over the chunks in a job's `site.sqlite`."""

HITS = 10  # unless more are asked for
MAX_HITS = 100
