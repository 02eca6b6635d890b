"""Jobs, settings, URLs and the outcome policy. No I/O."""
