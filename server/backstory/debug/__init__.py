"""The investigation behind 'Explain root cause'."""
