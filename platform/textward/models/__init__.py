"""Architectures, saving and loading."""
