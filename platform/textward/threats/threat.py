"""The threat model: which edits an adversary may make, and how many."""

import copy
import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from operator import itemgetter
from typing import Any, Self

from textward.base.errors import InputError
from textward.base.files import fingerprint
from textward.spec.schema import Level, ThreatSpec, validate
from textward.threats.space import Edit, Site, Space
from textward.threats.substrings import Substrings, substring_symbols
from textward.threats.tables import Table, TableSource, load_table, table_warnings
from textward.threats.words import TOKEN, token_spans

# Where `Threat.count` stops. Sums of such counts still fit a float, and JSON can hold them.
MAX_SPACE_SIZE = 10**300


def _upper(text: str) -> str:
    """Upper case that keeps the length: ß stays ß."""
    return "".join(letter.upper() if len(letter.upper()) == 1 else letter for letter in text)


def take_case(alternative: str, symbol: str) -> str:
    """The alternative in the letter case of the symbol that it replaces."""
    if symbol.isupper() and len(symbol) > 1:
        return _upper(alternative)
    if symbol[0] != symbol[0].lower():
        return _upper(alternative[:1]) + alternative[1:]
    return alternative


@lru_cache(maxsize=4096)
def _count_members(sites: tuple[tuple[int, int], ...], delta: int) -> int:
    """The terms up to x^delta of the product of (1 + alternatives x)^times, added up."""
    total = sum(times for _, times in sites)
    if math.comb(total, min(delta, total // 2)) >= MAX_SPACE_SIZE:
        return MAX_SPACE_SIZE
    ways = [1]
    for alternatives, times in sites:
        own = [math.comb(times, k) * alternatives**k for k in range(min(times, delta) + 1)]
        ways = [
            sum(it * own[k - at] for at, it in enumerate(ways[: k + 1]) if k - at < len(own))
            for k in range(min(len(ways) + len(own) - 1, delta + 1))
        ]
    return min(sum(ways), MAX_SPACE_SIZE)


class _Choices(dict[str, int]):
    """How many alternatives a symbol has. Words are without end, so only characters are kept."""

    def __init__(self, threat: "Threat") -> None:
        self._threat = threat

    def __missing__(self, symbol: str) -> int:
        count = len(self._threat.alternatives(symbol))
        return self.setdefault(symbol, count) if len(symbol) == 1 else count


class Threat:
    """At most `delta` edits of a text, all kinds sharing that one budget.

    `table` is a built-in name, a TSV or JSON file, or a mapping from a symbol to its
    alternatives. It acts on characters if at least half of its symbols are single graphemes, and
    its longer symbols then match as substrings. Else it acts on words, and in scripts without
    spaces it matches substrings too. `level` overrides that choice. A symbol with no entry of its
    own uses its lower-case entry, and the alternative takes its case, unless `match_case` is set.
    `insert` is the alphabet of characters that may be inserted; `delete` and `swap` allow dropping
    a character and exchanging two adjacent ones.
    """

    def __init__(
        self,
        table: TableSource | None = None,
        delta: int = 1,
        *,
        level: Level | None = None,
        match_case: bool = False,
        insert: str = "",
        delete: bool = False,
        swap: bool = False,
    ) -> None:
        options = {"level": level, "insert": insert, "delete": delete, "swap": swap}
        validate(ThreatSpec, {"delta": delta, "match_case": match_case, **options}, "threat")
        if table is None and not (insert or delete or swap):
            raise InputError("The threat allows no edit. Give it a table, insert, delete or swap.")
        self._loaded = loaded = None if table is None else load_table(table, level)
        self._level_given = level is not None
        self.table: Table = loaded.entries if loaded else {}
        self.level: Level = loaded.level if loaded else level or "char"
        self.delta = delta
        self.match_case = match_case
        self.insert = tuple(dict.fromkeys(insert))
        self.delete = delete
        self.swap = swap
        table_name = loaded.name if loaded else ""
        kinds = {table_name: self.table, "insert": insert, "delete": delete, "swap": swap}
        self.name = "+".join(name for name, used in kinds.items() if used)
        self._cased: dict[str, tuple[str, ...]] = {}
        self._choices = _Choices(self)
        self._entries = self.table
        substrings: list[str] = []
        # Baselines are pinned to the built-in tables' spaces, so those match as they are written.
        if loaded and not loaded.built_in:
            self._entries = self._with_normal_forms()
        if loaded and (self.level == "char" or not loaded.built_in):
            substrings = substring_symbols(self._entries, self.level)
        self._substrings = Substrings(substrings, self.level)
        self.matches_substrings = any(symbol in self.table for symbol in substrings)

    def _with_normal_forms(self) -> Table:
        """The table, with an entry for each symbol's composed and decomposed spelling too."""
        added: dict[str, list[str]] = {}
        for symbol, alternatives in self.table.items():
            forms = unicodedata.normalize("NFC", symbol), unicodedata.normalize("NFD", symbol)
            for form in forms:
                if form not in self.table:
                    added.setdefault(form, list(self.alternatives(form))).extend(alternatives)
        return self.table | {
            form: kept
            for form, alternatives in added.items()
            if (kept := tuple(it for it in dict.fromkeys(alternatives) if it != form))
        }

    def warnings(self) -> list[str]:
        """What may be wrong with the table, each with its cure."""
        return list(self._warnings)

    @cached_property
    def _warnings(self) -> list[str]:
        return table_warnings(self._loaded, self._level_given) if self._loaded else []

    @property
    def substitutes_only(self) -> bool:
        return not (self.insert or self.delete or self.swap)

    def with_delta(self, delta: int) -> Self:
        """The same threat with another budget."""
        validate(ThreatSpec, {"delta": delta}, "threat")
        other = copy.copy(self)
        other.delta = delta
        return other

    def space(self, text: str) -> Space:
        """The set of all texts that the threat allows for one original."""
        return Space(text, self.sites, self.delta)

    def count(self, text: str) -> int:
        """`space(text).count()`, or `MAX_SPACE_SIZE` if that is less."""
        if not self.substitutes_only or any(self.irregular_sites(text)):
            return self.space(text).count(limit=MAX_SPACE_SIZE)
        # No two sites overlap, so they need not be listed.
        symbols = text if self.level == "char" else TOKEN.findall(text)
        sites = Counter(map(self._choices.__getitem__, symbols))  # by their number of alternatives
        del sites[0]
        return _count_members(tuple(sorted(sites.items())), self.delta)

    def alternatives(self, symbol: str) -> tuple[str, ...]:
        """What the table allows in the place of a symbol."""
        if symbol in self._entries or self.match_case:
            return self._entries.get(symbol, ())
        entry = self._entries.get(symbol.lower())
        if entry is None:
            return ()
        if symbol not in self._cased:
            cased = dict.fromkeys(take_case(alternative, symbol) for alternative in entry)
            self._cased[symbol] = tuple(other for other in cased if other != symbol)
        return self._cased[symbol]

    @cached_property
    def _phrase_lengths(self) -> dict[str, int]:
        """For symbols of several tokens ("a lot", "mr."): first token → most tokens."""
        lengths: dict[str, int] = {}
        for symbol in self._entries if self.level == "word" else ():
            tokens = TOKEN.findall(symbol)
            if len(tokens) > 1:
                first = tokens[0].casefold()
                lengths[first] = max(lengths.get(first, 0), len(tokens))
        return lengths

    def _phrase_sites(self, text: str) -> Iterator[Site]:
        spans = token_spans(text) if self._phrase_lengths else []
        for index, (start, end) in enumerate(spans):
            most = self._phrase_lengths.get(text[start:end].casefold(), 0)
            for _, last in spans[index + 1 : index + most]:
                if alternatives := self.alternatives(text[start:last]):
                    yield Site(start, last, alternatives)

    def substring_sites(self, text: str) -> Iterator[Site]:
        """The table's sites of several characters, or in a word table those off token edges."""
        for start, end in self._substrings.spans(text):
            if alternatives := self.alternatives(text[start:end]):
                yield Site(start, end, alternatives)

    def irregular_sites(self, text: str) -> list[Site]:
        """The table's sites that are not one character, or in a word table not one token."""
        if not (self._phrase_lengths or self._substrings):
            return []
        return [*self._phrase_sites(text), *self.substring_sites(text)]

    def _table_sites(self, text: str) -> list[Site]:
        if self.level == "char":
            known = {symbol: self.alternatives(symbol) for symbol in set(text)}
            sites = [Site(at, at + 1, found) for at, c in enumerate(text) if (found := known[c])]
        else:
            sites = [
                Site(start, end, found)
                for start, end in token_spans(text)
                if (found := self.alternatives(text[start:end]))
            ]
        irregular = self.irregular_sites(text)
        return sorted([*sites, *irregular]) if irregular else sites

    def sites(self, text: str) -> list[Site]:
        """The spans of a text that can be edited, each with its alternatives."""
        sites = self._table_sites(text)
        if self.substitutes_only:
            return sites
        if self.insert:
            sites += [Site(at, at, self.insert) for at in range(len(text) + 1)]
        if self.delete:
            sites += [Site(at, at + 1, ("",)) for at in range(len(text))]
        if self.swap:
            pairs = ((at, text[at + 1] + text[at]) for at in range(len(text) - 1))
            sites += [Site(at, at + 2, (pair,)) for at, pair in pairs if pair[0] != pair[1]]
        merged: list[Site] = []
        for site in sorted(sites, key=itemgetter(0, 1)):
            if merged and merged[-1][:2] == site[:2]:
                both = dict.fromkeys(merged[-1].alternatives + site.alternatives)
                merged[-1] = site._replace(alternatives=tuple(both))
            else:
                merged.append(site)
        return merged

    def allows(self, text: str, edits: Sequence[Edit]) -> bool:
        """Whether the edits are in budget, in order, apart, and each one permitted."""
        ends = [0, *(edit.end for edit in edits)]
        if len(edits) > self.delta or not all(
            done <= edit.start <= edit.end <= len(text)
            for done, edit in zip(ends, edits, strict=False)
        ):
            return False
        others = [edit for edit in edits if not self._permits_anywhere(text, edit)]
        spans = {site[:2] for site in self._table_sites(text)} if others else set()
        return all(
            (start, end) in spans and new in self.alternatives(text[start:end])
            for start, end, new in others
        )

    def _permits_anywhere(self, text: str, edit: Edit) -> bool:
        """Whether the edit is allowed whatever surrounds it, as all are but a word table's."""
        old, new = text[edit.start : edit.end], edit.replacement
        if not old:
            return new in self.insert
        return (
            (self.delete and len(old) == 1 and not new)
            or (self.swap and len(old) == 2 and new == old[::-1] != old)
            or (self.level == "char" and new in self.alternatives(old))
        )

    def describe(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "level": self.level,
            "match_case": self.match_case,
            "insert": "".join(self.insert),
            "delete": self.delete,
            "swap": self.swap,
        }

    def fingerprint(self) -> str:
        """A hash that is equal for threats that allow the same edits, whatever their names."""
        table = {symbol: sorted(alternatives) for symbol, alternatives in self.table.items()}
        rules = {**self.describe(), "name": None, "insert": sorted(self.insert)}
        # Results from before a table matched this widely cover a smaller space.
        if self._substrings or self._entries != self.table:
            rules["matching"] = "substrings and normal forms"
        return fingerprint(table, rules, self.delta)

    def __repr__(self) -> str:
        return f"Threat({self.name}, delta={self.delta})"


def threat_of(threat: Threat | TableSource, delta: int | None) -> Threat:
    """A `Threat` from either a threat or a table, with `delta` as its budget if that is given."""
    if isinstance(threat, Threat):
        return threat if delta is None else threat.with_delta(delta)
    if delta is None:
        raise InputError("The threat has no budget. Pass delta=N, or a Threat.")
    return Threat(threat, delta)
