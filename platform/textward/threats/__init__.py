"""Replacement tables and the perturbation space they span."""
