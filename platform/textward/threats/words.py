"""What counts as a word, for threats and for word models alike."""

import regex

# Letters, digits and marks, joined by single apostrophes or hyphens. Boundaries depend only on
# the class of each character, so a word put in place of a word moves none of them.
_WORD = r"\w+(?:['’\-]\w+)*"

WORD = regex.compile(_WORD)
TOKEN = regex.compile(rf"{_WORD}|\S")


def token_spans(text: str) -> list[tuple[int, int]]:
    """Words and single punctuation marks."""
    return [match.span() for match in TOKEN.finditer(text)]


def is_word(text: str) -> bool:
    return WORD.fullmatch(text) is not None
