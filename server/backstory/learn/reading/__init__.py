"""The ways of reading a subject. Each closes a gap of the study, and `basics` lists those that it starts with."""
