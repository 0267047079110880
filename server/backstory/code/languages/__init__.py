"""One module and one query file for each language on the shared engine."""
