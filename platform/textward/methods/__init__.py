"""What verifiers and attacks share: the base classes, the goal, the executor, the registry."""
