"""The defenses: one file for each loss or wrapper."""
