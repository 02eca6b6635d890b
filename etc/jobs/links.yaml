# The broken links of a site that you run yourself, and so may crawl faster than a stranger's.
seeds: [https://example.org/]
scope:
  mode: host
politeness:
  delay: 200ms
fetch:
  user_agent: crawld (+https://example.org/contact)
outputs: [links]
links:
  external: true
  ignore: ['/logout\b']
