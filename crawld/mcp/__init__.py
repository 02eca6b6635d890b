"""`crawld mcp`: lets a language model's client read the sites' databases."""
