"""A defense, an attack and a model for textward."""
