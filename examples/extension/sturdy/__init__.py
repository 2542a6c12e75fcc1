"""Defenses, an attack, a verifier and a model for textward."""
