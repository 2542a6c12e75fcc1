"""Texts, labels and vectors."""
