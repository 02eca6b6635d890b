"""What this node may fetch next: hosts, permits, lanes and flights. All in memory, no I/O."""
