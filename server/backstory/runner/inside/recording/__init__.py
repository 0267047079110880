"""Runs tests or a script, and records their lines, calls and values."""
