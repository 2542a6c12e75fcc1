"""Every method, on random models, threats and texts, against a plain list of the members."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders import World, awkward_worlds, random_model, tables, toy_model, worlds
from textward import Threat
from textward.methods.base import TOO_CLOSE
from twins import check_sound

HEADS = ((3,), (4, 3), (3, 3, 3))


def check_complete(world, *methods):
    """The claims are the whole truth. Only a verifier on its own may stop at a tie."""
    ties = methods not in [(), ("enumerate",)] and has_tie(world)
    for row, radius in check_sound(world, *methods):
        if ties:
            assert row.verdict != "unknown" or TOO_CLOSE in row.reason
        else:
            assert row.safe_up_to == radius
            assert row.edits == (radius + 1 if radius < world.threat.delta else None)


def has_tie(world):
    for text in world.texts:
        scores = world.model.scores(list(world.threat.space(text)))
        scores.sort(axis=1)
        if (scores[:, -1] - scores[:, -2] < 1e-6).any():
            return True
    return False


@given(worlds())
def test_exact_equals_enumeration_under_substitutions(world):
    check_complete(world, "exact")


@given(worlds("char", lengths=True))
def test_exact_equals_enumeration_under_insertions_deletions_and_swaps(world):
    check_complete(world, "exact")


@given(st.one_of(worlds("char", "word"), worlds("char", "word", lengths=True)))
def test_exact_equals_enumeration_for_word_edits_on_a_character_model(world):
    check_complete(world, "exact")


@given(worlds("word", lengths=True))
def test_exact_decides_phrases_unless_they_can_move_a_word_boundary(world):
    for row, radius in check_sound(world, "exact"):
        excused = row.reason and ("word boundary" in row.reason or TOO_CLOSE in row.reason)
        assert excused or (row.verdict == "certified") == (radius == world.threat.delta)


@pytest.mark.parametrize("method", ["exact", "ibp", "linear", "incremental"])
@pytest.mark.parametrize(
    ("text", "table", "edits"),
    [
        ("good! bad", {"!": ["ish"]}, 1),
        ("good-! bad", {"!": ["ish"]}, 1),
        ("good!!ish", {"!": [""]}, 2),
    ],
)
def test_an_edit_past_the_cut_can_change_the_last_word_read(method, text, table, edits):
    model = toy_model({"good": 2.0, "goodish": -2.0, "good-ish": -2.0}, max_length=1)
    world = World(model, Threat(table, 3, level="word"), [text])
    ((_, radius),) = check_sound(world, method)
    assert radius == edits - 1


@given(awkward_worlds(hidden=((), (), (3,))))
def test_verifiers_cover_substrings_or_pass_the_text_on(world):
    model, threat = world.model, world.threat
    check_complete(world, "enumerate")
    for method in ("ibp", "linear", "incremental", "hotflip"):
        check_sound(world, method)
    if not model.settings.hidden:
        (check_sound if model.by_word else check_complete)(world, "exact")
    for row, radius in check_sound(world):
        assert row.verdict == ("certified" if radius == threat.delta else "broken")


@pytest.mark.parametrize("method", ["exact", "ibp", "linear", "incremental"])
@pytest.mark.parametrize("control", "\x1c\x1d\x1e\x1f")
def test_a_separator_control_is_no_white_space_beside_an_edit(method, control):
    model = toy_model({"good": 2.0, "ish": 1.0, "goodish": -9.0})
    threat = Threat({control: ["good", "ish"]}, 2, level="word")
    ((_, radius),) = check_sound(World(model, threat, [f"good {control}{control}"]), method)
    assert radius == 1


@pytest.mark.parametrize(
    ("table", "text"),
    [({"很好": ["很差"]}, "都很好"), ({"good": ["都很 差"], "fine": ["差"]}, "都很好 good")],
)
def test_hotflip_tries_the_edits_that_are_not_one_for_one(table, text):
    model = toy_model({"都很好": 1.0, "都很差": -1.0, "差": -9.0})
    (row,) = World(model, Threat(table), [text]).audit("hotflip").rows
    assert row.verdict == "broken"


CRAMPED = ["a", "b", "!", "-", "'", " "]


@given(
    st.lists(st.text(st.sampled_from(CRAMPED), max_size=6), min_size=4, max_size=6),
    tables(CRAMPED[:-1], [*CRAMPED[:-1], "", "a b"]),
    st.integers(1, 3),
    st.integers(0, 10**6),
)
def test_word_models_are_sound_where_punctuation_meets_the_cut(texts, table, cut, seed):
    model = random_model([*CRAMPED[:-1], "ab", "a-b"], seed, 4, level="word", max_length=cut)
    world = World(model, Threat(table, 2, level="word"), texts)
    for method in ("exact", "ibp", "linear", "incremental"):
        check_sound(world, method)


@given(worlds(hidden=((), *HEADS)))
def test_incremental_equals_enumeration(world):
    check_complete(world, "incremental")


@pytest.mark.parametrize("method", ["ibp", "linear", "hotflip", "linearize"])
@given(st.one_of(worlds(hidden=((), *HEADS)), worlds(lengths=True, hidden=((), *HEADS))))
def test_bounds_and_attacks_are_sound(method, world):
    check_sound(world, method)


@pytest.mark.parametrize("model_level", ["char", "word"])
@pytest.mark.parametrize("threat_level", ["char", "word"])
@given(st.data())
def test_each_threat_level_on_each_model_level(model_level, threat_level, data):
    world = data.draw(worlds(model_level, threat_level, data.draw(st.booleans()), ((), (3,))))
    check_complete(world, "enumerate")
    for row, radius in check_sound(world):
        assert row.verdict == ("certified" if radius == world.threat.delta else "broken")
    exact = [] if world.model.settings.hidden else ["exact"]
    check_sound(world, *exact, "ibp", "linear", "incremental", "hotflip", "linearize")


@given(st.one_of(worlds(), worlds("char", lengths=True)), st.integers(1, 150), st.integers(0, 9))
def test_limits_never_lead_to_a_false_claim(world, states, steps):
    check_sound(world, "exact", "linear", "linearize", max_states=states)
    check_sound(world, "incremental", max_states=8 * states, max_candidates=steps)
    for row, _ in check_sound(world, max_states=states, max_candidates=0, max_queries=steps):
        assert row.queries <= steps


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("width", [3, 6, 10])
def test_three_edits_in_one_window_on_longer_texts(seed, width):
    threat = Threat({"a": ["b", "c"], "b": ["d"], "c": ["a"]}, 3)
    texts = ["abcabcabcabcab", "aaaa dddd aaaa", "cabd" * 4]
    for hidden, method in (((), "exact"), ((6, 6), "incremental")):
        model = random_model(list("abcd "), seed, 3, width=width, channels=8, hidden=hidden)
        check_complete(World(model, threat, texts), method)
        check_sound(World(model, threat, texts), "linear")
