import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import CHARACTERS, texts_of, threats
from textward import Threat, load_data
from textward.threats.space import Edit, apply_edits
from twins import plain_members

cases = st.sampled_from(["char", "word"]).flatmap(
    lambda level: st.tuples(threats(level, lengths=True), texts_of(level, 4))
)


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
