"""The greenlets and pool handlers that move a URL from the store to the output."""
