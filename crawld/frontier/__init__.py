"""What to fetch next: hosts, permits, lanes and flights. Only `Errands.send` blocks."""
