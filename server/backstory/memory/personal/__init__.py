"""What is private to one user: recent work, the use of memories, the diary and the profile."""
