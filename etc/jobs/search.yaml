# Keeps the index that the settings call `search` equal to the site, section by section.
seeds: [https://example.org/docs/]
outputs: [changes]
content: markdown
chunks: {max_chars: 2000}
changes: {dedupe: canonical, remove_after: 3}
schedule: {cron: 0 3 * * *}
keep_runs: 30
deliver: [search]
