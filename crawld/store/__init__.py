"""The database. Each public function takes a transaction and runs on the store's thread."""
