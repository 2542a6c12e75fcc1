"""The `replay` attack: the witnesses of an earlier audit, tried again."""

from textward.attacks.driver import Attack
from textward.attacks.search import Search, Target


class Replay(Attack):
    name = "replay"
    searches = False

    def search(self, target: Target) -> Search:
        if edits := self.context.earlier.get(target.case.row):
            yield from target.explore([edits])
