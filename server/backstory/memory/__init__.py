"""Memories: records, their files, and the anchors that tie them to code."""
