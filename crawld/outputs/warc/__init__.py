"""The archive: WARC files and their index."""
