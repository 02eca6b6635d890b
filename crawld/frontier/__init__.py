"""What this node may fetch next: hosts, permits, lanes and flights. Nothing here blocks."""
