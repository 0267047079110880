"""Python: its outline, its normalised tokens and its rules for names."""
