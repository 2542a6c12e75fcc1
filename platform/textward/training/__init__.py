"""From a spec to a trained model: the plan, the optimisation loop, validation and saving."""
