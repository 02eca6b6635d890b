# A whole host as WARC every week, with the images, scripts and styles that its pages need.
seeds: [https://example.org/]
sitemaps: true
scope:
  mode: host
  assets: true
limits:
  max_bytes: 10GB
  max_time: 1d
outputs: [warc, jsonl]
content: none
schedule:
  every: 7d
