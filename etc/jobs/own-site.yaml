# The HTML of a site that you run yourself, and so may crawl faster than a stranger's.
seeds: [https://example.org/]
scope:
  mode: domain
politeness:
  delay: 50ms
  per_host: 4
fetch:
  user_agent: crawld (+https://example.org/contact)
  headers:
    Accept-Language: en
content: html
priority: 2
