"""Models that have their own vocabulary of words or characters."""
