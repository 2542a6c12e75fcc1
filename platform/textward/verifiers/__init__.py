"""Methods that prove that no witness exists."""
