"""Queues, pools, their manager and child processes. Nothing here knows about crawling."""
