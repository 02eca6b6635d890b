"""The limits on sitemaps and feeds."""

MAX_SIZE = 50 * 1024 * 1024  # sitemaps.org's limit, once unpacked
MAX_URLS = 200_000  # in one file; sitemaps.org allows 50,000
MAX_NESTING = 5  # indexes of indexes
MAX_FILES = 100_000  # in one run
