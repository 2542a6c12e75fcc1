"""Models that a defense builds around another model."""
