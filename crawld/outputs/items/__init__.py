"""The `items` output: each kind of item as JSONL and as CSV."""
