"""crawld, a web crawler daemon. Importing the package patches nothing."""

__version__ = "0.1.0"
