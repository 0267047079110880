"""Copied to a temporary folder and run by the project's interpreter, 3.9 or later. Standard library only."""
