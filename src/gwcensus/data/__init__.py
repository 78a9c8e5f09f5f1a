"""Validated in-memory inputs, and one reader per file format."""
