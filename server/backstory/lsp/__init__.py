"""The language server: a door that translates and renders."""
