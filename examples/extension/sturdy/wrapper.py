"""A wrapping defense rewrites each text before a finished model reads it."""

from collections.abc import Sequence

from textward.extend import Settings, TextWrapper, WrappingDefense


class Signs(Settings):
    signs: dict[str, str] = {"4": "a", "3": "e", "0": "o"}  # noqa: RUF012


class Unleet(TextWrapper):
    """Reads each sign as the letter that it stands for."""

    kind = "unleet"
    schema = Signs
    settings: Signs

    def rewrite(self, texts: Sequence[str]) -> list[str]:
        table = str.maketrans(self.settings.signs)
        return [text.translate(table) for text in texts]


class UndoLeetspeak(WrappingDefense[Signs]):
    kind = "unleet"
    schema = Signs
    wrapper = Unleet
