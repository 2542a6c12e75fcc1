import math
import random
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from builders import CHARACTERS, awkward_cases, texts_of, threats
from textward import Threat, load_data
from textward.threats import space as spaces
from textward.threats.space import Edit, apply_edits, single_edits
from textward.threats.threat import MAX_SPACE_SIZE
from twins import plain_edits, plain_members

cases = st.sampled_from(["char", "word"]).flatmap(
    lambda level: st.tuples(threats(level, lengths=True), texts_of(level, 4))
) | awkward_cases(longest=4).map(lambda case: (case[0], case[1][0]))


@given(awkward_cases())
def test_sites_and_permitted_edits_equal_a_search_of_every_span(case):
    threat, texts = case
    for text in texts:
        plain = plain_edits(threat, text)
        sites = threat.sites(text)
        assert sorted(single_edits(sites)) == sorted(plain) and sites == sorted(sites)
        for span in combinations(range(len(text) + 1), 2):
            for new in threat.alternatives(text[slice(*span)]):
                assert threat.allows(text, [Edit(*span, new)]) == ((*span, new) in plain)


@given(cases, st.integers(-1, 3), st.integers(0, 3), st.integers(0, 60), st.booleans())
def test_bounded_counts_equal_the_plain_list(case, beyond, delta, limit, as_if_huge):
    threat, text = case
    members = sum(beyond < size <= delta for size, _ in plain_members(threat, text))
    with pytest.MonkeyPatch.context() as patch:
        if as_if_huge:
            patch.setattr(spaces, "_FEW_EDITS", 0)
            patch.setattr(spaces, "_TABLE_BYTES", 0)
        assert threat.space(text).count(delta, beyond=beyond) == members
        assert threat.space(text).count(delta, beyond=beyond, limit=limit) == min(members, limit)


@given(cases)
def test_members_and_counts_equal_the_plain_list(case):
    threat, text = case
    space, plain = threat.space(text), plain_members(threat, text)
    assert Counter(space) == Counter(member for _, member in plain)
    assert threat.count(text) == len(plain)
    for delta in range(threat.delta + 1):
        assert space.count(delta) == sum(size <= delta for size, _ in plain)


@given(cases, st.integers(0, 300), st.integers(0, 40))
def test_ranks_address_the_members_fewest_edits_first(case, start, length):
    threat, text = case
    space = threat.space(text)
    members, edits = list(space), [space.edits_at(rank) for rank in range(space.count())]
    assert [apply_edits(text, it) for it in edits] == members
    assert sorted(edits, key=len) == edits
    assert all(threat.allows(text, it) for it in edits[start : start + length])
    assert list(space.members(start, start + length)) == members[start : start + length]


@given(cases, st.randoms(use_true_random=False))
def test_membership_equals_the_plain_list(case, rng):
    threat, text = case
    fewest = dict(
        sorted(((m, size) for size, m in plain_members(threat, text)), key=lambda it: -it[1])
    )
    larger = threat.with_delta(threat.delta + 1).space(text)
    for candidate in [*(larger.sample(rng) for _ in range(10)), text + rng.choice(CHARACTERS)]:
        assert threat.space(text).distance(candidate) == fewest.get(candidate)
        assert (candidate in threat.space(text)) == (candidate in fewest)


def test_each_kind_of_edit():
    assert list(Threat(delete=True).space("ab")) == ["ab", "b", "a"]
    assert list(Threat(swap=True, delta=2).space("abbc")) == ["abbc", "babc", "abcb", "bacb"]
    assert list(Threat(insert="x").space("a")) == ["a", "xa", "ax"]
    assert "axx" in Threat(insert="x", delta=2).space("a")
    shared = Threat({"a": ["s"]}, 1, delete=True).space("ab")
    assert "sb" in shared and "a" in shared and "s" not in shared


@pytest.mark.parametrize(
    "edits",
    [
        [Edit(0, 4, "bad")],  # not in the table
        [Edit(11, 15, "fine")],  # inside a word
        [Edit(0, 4, "fine"), Edit(0, 4, "fine")],
        [Edit(5, 9, "fine"), Edit(0, 4, "fine")],
        [Edit(0, 4, "fine"), Edit(5, 9, "fine"), Edit(16, 20, "fine")],
        [Edit(4, 4, "x")],
        [Edit(4, 5, "")],
    ],
)
def test_edits_outside_the_threat_are_not_allowed(edits):
    assert not Threat({"good": ["fine"]}, 2).allows("good good xgood good", edits)


def test_sampling_is_uniform_and_seeded():
    space = Threat("keyboard_one", 2).space("abc")
    rng = random.Random(0)
    drawn = Counter(space.sample(rng) for _ in range(7000))
    assert set(drawn) == set(space)
    assert all(880 < count < 1120 for count in drawn.values())
    assert space.sample(random.Random(1)) == space.sample(random.Random(1))


@pytest.mark.parametrize(
    ("threat", "text"),
    [
        (Threat({"a": ["b", "c", "d"], "ab": ["x"], "b": ["y"]}, 2, swap=True), "aaba"),
        (Threat({"a": ["b"]}, 3, insert="xy"), "a"),
        (Threat({"a": ["b"], "c": ["d", "e"]}, 9), "acac"),
    ],
)
def test_sampling_without_ranks_is_uniform(threat, text, monkeypatch):
    space, rng = threat.space(text), random.Random(0)
    members = {space.edits_at(rank) for rank in range(space.count())}
    monkeypatch.setattr(spaces.Space, "rankable", False)
    drawn = Counter(space.sample_edits(rng) for _ in range(100 * len(members)))
    assert set(drawn) == members
    assert chisquare(list(drawn.values())).pvalue > 0.001


def test_a_threats_count_stops_at_the_largest_size_and_a_spaces_does_not():
    threat = Threat("keyboard_one", 1000)
    assert [threat.count("q" * n) for n in (996, 997, 9000)] == [2**996, *[MAX_SPACE_SIZE] * 2]
    assert Threat(delta=1000, delete=True).count("q" * 9000) == MAX_SPACE_SIZE
    assert threat.space("q" * 1002).count() == 2**1002 - 1 - math.comb(1002, 1)


def test_members_with_a_thousand_edits_can_be_listed():
    space = Threat(insert="x", delta=1000).space("")
    assert list(space.members(999)) == ["x" * 999, "x" * 1000]


def test_ranks_beyond_64_bits():
    space = Threat("keyboard_one", 200).space("a" * 200)
    assert space.count() == 2**200
    assert list(space.members(2**200 - 2)) == ["a" + "x" * 199, "x" * 200]


def test_sst2_spaces_have_the_sizes_of_the_papers_table_3(real_data):
    spaces = [Threat("keyboard_one", 3).space(text) for text in load_data("sst2").texts]
    largest = [max(space.count(delta) for space in spaces) for delta in (1, 2, 3)]
    assert largest == [206, 21_116, 1_436_026]
    assert sum(space.count() for space in spaces) == 287_702_984


def test_ag_news_spaces_do_not_shrink_for_capitals(real_data):
    threat = Threat("keyboard_one", 3)
    sizes = [(it.count(2), it.count()) for it in map(threat.space, load_data("ag_news").texts)]
    assert max(sizes)[0] == 260_282
    assert [sum(column) for column in zip(*sizes, strict=True)] == [144_895_253, 10_604_163_958]
