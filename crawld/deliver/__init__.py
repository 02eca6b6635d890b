"""Speaks to the destinations: a webhook, an OpenSearch index or an S3 bucket."""
