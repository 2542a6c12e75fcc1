"""Schemas of specs."""
