"""Models that run outside textward and are known only by their scores."""
