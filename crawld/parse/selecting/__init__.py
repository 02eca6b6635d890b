"""What a job's selectors take from a page: fields, items and further links."""
