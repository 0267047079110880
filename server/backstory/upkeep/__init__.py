"""What runs in the background while an editor is open."""
