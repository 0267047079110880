"""Backstory remembers why code is the way it is."""
