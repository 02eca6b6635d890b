# Keeps the index ten minutes behind a large site, at a few dozen requests a run.
seeds: [https://example.org/]
sitemaps: true
outputs: [changes]
content: markdown
chunks: {max_chars: 2000}
recrawl: {budget: 20}
schedule: {every: 10m}
keep_runs: 1000
deliver: [search]
