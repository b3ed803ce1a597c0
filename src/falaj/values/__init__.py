"""Typed values: their encoding, schemas, tables and files."""
