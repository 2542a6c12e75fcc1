"""Starting Ray, and actors."""
