"""What people and programs ask of a running crawld, and the ways in which they ask."""
