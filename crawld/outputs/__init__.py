"""What a run publishes. `base` has the one interface, and `table` lists the outputs."""
