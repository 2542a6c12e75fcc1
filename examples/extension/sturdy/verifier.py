"""A verifier says how many edits of one text are proved to be harmless."""

from sturdy.wrapper import Unleet
from textward.extend import Space, Verifier


class Undone(Verifier):
    """`Unleet` rewrites each character alone, so an edit that it undoes is undone in any text."""

    name = "undone"

    def model_obstacle(self) -> str | None:
        return None if isinstance(self.model, Unleet) else "it needs the defense 'unleet'"

    def radius(self, space: Space, label: int) -> int:
        for start, end, alternatives in space.sites:
            if len(set(self.model.rewrite([space.text[start:end], *alternatives]))) > 1:
                return 0
        return space.delta
