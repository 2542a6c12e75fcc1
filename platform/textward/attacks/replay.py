"""The `replay` attack: texts that were made elsewhere, and the witnesses of an earlier audit."""

from difflib import SequenceMatcher
from itertools import accumulate

import regex

from textward.attacks.driver import Attack
from textward.attacks.search import Search, Target
from textward.base.files import fingerprint
from textward.data.dataset import Dataset
from textward.data.replays import read_replays
from textward.methods.base import NOTHING_TO_REPLAY
from textward.spec.schema import AuditSpec
from textward.threats.space import Edit, Edits

_PIECE = regex.compile(r"\S+|\s+")


def _changed_words(text: str, changed: str) -> Edits:
    old, new = _PIECE.findall(text), _PIECE.findall(changed)
    starts = [0, *accumulate(map(len, old))]
    if len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return tuple(Edit(starts[at], starts[at + 1], b) for at, (a, b) in pairs if a != b)
    steps = SequenceMatcher(str.isspace, old, new, autojunk=False).get_opcodes()
    return tuple(
        Edit(starts[first], starts[last], "".join(new[low:high]))
        for step, first, last, low, high in steps
        if step != "equal"
    )


class Replay(Attack):
    name = "replay"
    direct = False
    searches = False

    @classmethod
    def require(cls, limits: AuditSpec) -> None:
        cls.resources(limits)

    @classmethod
    def resources(cls, limits: AuditSpec) -> object:
        return limits.replay and fingerprint(read_replays(limits.replay))

    def model_obstacle(self) -> str | None:
        return None if self.context.limits.replay else "it needs texts to try (--replay FILE)"

    def confined(self) -> bool:
        return not self.context.limits.replay

    def _listed(self, text: str) -> list[Edits]:
        """The file's texts, as the threat's own edits if they can be, or else as changed words."""
        source, space, inner = (
            self.context.limits.replay,
            self.context.threat.space(text),
            text.strip(),
        )
        before, _, after = text.partition(inner) if inner else ("", "", "")
        changed = read_replays(source).get(inner, ()) if source else ()
        spelt = (before + it + after for it in changed if it != inner)
        return [space.edits_for(it) or _changed_words(text, it) for it in spelt]

    def search(self, target: Target) -> Search:
        earlier = self.context.earlier.get(target.case.row)
        listed = [it for it in self._listed(target.text) if len(it) <= target.space.budget]
        yield from target.explore(filter(None, [earlier, *listed]))

    def _reason(self, target: Target) -> str:
        idle = self.context.limits.replay and not target.spent
        return NOTHING_TO_REPLAY if idle else super()._reason(target)

    def warnings(self, data: Dataset) -> list[str]:
        if not (source := self.context.limits.replay):
            return []
        missing = read_replays(source).keys() - {text.strip() for text in data.texts}
        budget = self.context.threat.budget
        long = sum(len(it) > budget(text) for text in data.texts for it in self._listed(text))
        return [
            *[
                f"{len(missing):,} originals of {source} are not among the audited texts, and were "
                "not replayed. They must match letter for letter."
            ]
            * bool(missing),
            *[f"{long:,} texts of {source} change more than δ allows, and were not tried."]
            * bool(long),
        ]
