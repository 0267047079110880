"""Help while a memory file is being edited."""
