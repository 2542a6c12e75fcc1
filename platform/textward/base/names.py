"""Names for things that users did not name."""


def distinct(names: list[str]) -> list[str]:
    """Those that repeat are numbered."""
    return [
        f"{name}-{names[: at + 1].count(name)}" if names.count(name) > 1 else name
        for at, name in enumerate(names)
    ]
