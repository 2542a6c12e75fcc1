"""Mixup: how evenly two texts are blended."""

from textward.spec.ranges import Range


def space(delta: int) -> dict[str, Range]:
    return {"alpha": Range("loguniform", (0.1, 4.0))}
