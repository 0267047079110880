"""Asking the memory files questions in the manner of SQL. No index is needed."""
