"""The mathematics of the verifiers: shortest paths, interval bounds and relaxations."""
