"""The skeleton of a text, from which the erasable edits are gone."""

import re

_RUN = re.compile(r"(.)\1+", re.DOTALL)


class Skeleton:
    """Maps each character to a string, and then, if `squeeze` is set, each run to one character.

    It never looks at context. So an edit whose two sides have one skeleton changes no skeleton in
    any text, and `join` of the parts' skeletons is the skeleton of the whole.
    """

    def __init__(self, characters: dict[str, str], squeeze: bool) -> None:
        self.characters, self.squeeze = characters, squeeze
        self._table = {ord(character): image for character, image in characters.items()}

    def __call__(self, text: str) -> str:
        mapped = text.translate(self._table)
        return _RUN.sub(r"\1", mapped) if self.squeeze else mapped

    def join(self, first: str, second: str) -> str:
        """The skeleton of two texts put together, from the skeleton of each."""
        return first + second[1:] if self.squeeze and first[-1:] == second[:1] else first + second
