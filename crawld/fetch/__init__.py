"""HTTP: the address guard, the transport, content decoding, credentials and cookies."""
