"""Adversarial training has the settings of augmentation."""

from textward_search_spaces.augment import space

__all__ = ["space"]
