"""This process: its data folder, its identity, its counters and what ails it."""
