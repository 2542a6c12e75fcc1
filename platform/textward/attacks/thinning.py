"""Choosing a few of a character's many alternatives, so that a search has queries left to use."""

import random
import unicodedata
from collections import defaultdict
from functools import lru_cache
from itertools import chain, zip_longest

from textward.threats.space import Site

_MANY, _KEPT = 64, 12


@lru_cache(maxsize=1024)
def _families(alternatives: tuple[str, ...]) -> list[list[str]]:
    """The alternatives that a tokenizer is likely to treat alike, such as all invisible ones."""
    families = defaultdict(list)
    for it in alternatives:
        decomposes = it != unicodedata.normalize("NFD", it)
        family = len(it), it.isascii(), decomposes, it and unicodedata.category(it[-1])
        families[family].append(it)
    return list(families.values())


def thinned(site: Site, rng: random.Random) -> Site:
    """The site with one random alternative of each family, and more until it has a dozen."""
    if len(site.alternatives) <= _MANY or site.end - site.start > 1:
        return site
    families = _families(site.alternatives)
    drawn = [rng.sample(it, min(len(it), _KEPT)) for it in families]
    in_turn = [it for it in chain(*zip_longest(*drawn)) if it is not None]
    return site._replace(alternatives=tuple(in_turn[: max(_KEPT, len(families))]))
