# Markdown for a search index: every night, the pages that were added, changed or removed.
seeds: [https://example.org/docs/]
scope:
  exclude: ['/search\b', '\.zip$']
outputs: [changes, jsonl]
content: markdown
extract:
  drop: [.feedback, .last-updated]
  fields:
    author: meta[name=author]@content
schedule:
  cron: 0 3 * * *
  timezone: Europe/Paris
keep_runs: 30
