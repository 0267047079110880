"""Conventions found in the code itself, with their support and exceptions."""
