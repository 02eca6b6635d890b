"""`scripts/fuzz`: atheris on the parsers that crawld wrote itself."""
