"""An attack searches one text. textward batches its queries, counts them, and replays its find."""

from textward.extend import Attack, Edit, Search, Target


class LeftToRight(Attack):
    """At each place in turn, keep the edit that helps most, if any does."""

    name = "left_to_right"

    def search(self, target: Target) -> Search:
        for start, end, alternatives in target.space.sites:
            made = target.result  # the best edits so far
            if target.fooled or len(made) == target.space.delta:
                return
            if not made or made[-1].end <= start:
                yield from target.explore((*made, Edit(start, end, it)) for it in alternatives)
