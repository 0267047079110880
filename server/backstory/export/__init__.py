"""The memories as one HTML page, for sharing."""
