"""Formatting figures, and escaping users' text for display."""

from collections.abc import Mapping

import regex

# Controls, line separators, lone surrogates and the marks that reverse the writing direction.
_UNSEEN = regex.compile(r"[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_MARKUP = regex.compile(r"[\\`*_\[\]<>|~$&@#]|:(?=\S)|(?<=www)\.")


def visible(text: object) -> str:
    """Spell out the characters that would act on a terminal or vanish in a page."""
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], str(text))


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def settings(values: Mapping[str, object]) -> str:
    return " ".join(
        f"{k}={it:.3g}" if isinstance(it, float) else f"{k}={it}" for k, it in values.items()
    )


def markdown(text: object) -> str:
    """Text that stays text in a Markdown paragraph or table cell, and makes no link or mention."""
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", visible(text))
