"""The investigation behind 'Learn about this module'."""
