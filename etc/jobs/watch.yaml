# Tells the team which words have changed, in pages and in documents, and keeps every version.
seeds: [https://example.org/rules/]
outputs: [sqlite]
changes: {ignore: ["Printed on .*"]}
schedule: {every: 6h}
keep_runs: 100
deliver: [team]
