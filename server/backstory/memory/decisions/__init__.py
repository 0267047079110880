"""The project's own decision records, read in place as memories and never written to."""
