"""HTTP: the address guard, transport adapters, content decoding, credentials and cookies."""
