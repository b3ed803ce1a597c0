"""The database, its migrations and the blob store."""
