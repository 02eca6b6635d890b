"""The TCP listener: metrics, health and the JSON API."""
