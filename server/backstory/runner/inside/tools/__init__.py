"""Runs a test, a script or a snippet under one of the runtime tools."""
