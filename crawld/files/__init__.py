"""Durable files: segments, the manifest, and the operations that survive a power cut."""
