"""The computed threats, pooled threats, and budgets that are not numbers."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textward
from builders import (
    LABELS,
    audit_with,
    positive,
    random_model,
    small_spec,
    texts_of,
    threats,
    toy_function,
    toy_model,
    worlds,
)
from networks import Noisy
from textward import Dataset, InputError, Threat
from textward.evaluation.results import read_result
from textward.reports.text import code_points
from textward.threats.disguises import COMPUTED_THREATS
from textward.threats.space import SEARCHED_EDITS
from textward.threats.tables import BUILTIN_TABLES
from twins import plain_radius


@pytest.mark.parametrize(
    ("name", "text", "inside", "outside"),
    [
        ("leetspeak", "Tail", ["7ail", "+ail", "T@il", "Ta!l", "Tai|"], ["tail", "T3il"]),
        ("confusables", "pm", ["рm", "ｐm", "𝐩m", "p𝐦"], ["prn", "Pm"]),
        ("confusables", "рВ1", ["pВ1", "рB1", "рВl", "рВ\u05d5"], ["рв1"]),
        ("diacritics", "né1", ["ñé1", "n\u0303é1", "ne1"], ["né1\u0301", "nè1"]),
        ("diacritics", "e\u0301", ["e", "é\u0301"], ["\u0301"]),
        ("case", "aЯß", ["AЯß", "aяß"], ["aЯSS"]),
        (
            "invisible",
            "ab",
            ["a\u200bb", "\xadab", "ab\u202e", "a\ufe0fb", "a\U000e0041b"],
            ["a b"],
        ),
        ("spacing", "a b", ["ab", "a  b", "a. b", "*a b", "a b_"], ["a,b", "a-b"]),
        ("repeats", "a1", ["aa1"], ["a11"]),
        ("disguises", "b", ["В", "8", "B\u0301", "bb", "b.", "\u200bb", "B"], ["BB", "c"]),
        ("any_edit", "ab", ["b", "ba", "a b", "zb", " b", "abc"], ["Ab", "a1"]),
    ],
)
def test_one_edit_of_each_computed_threat(name, text, inside, outside):
    members = set(Threat(name, 1).space(text))
    assert set(inside) <= members and not set(outside) & members
    assert set(COMPUTED_THREATS) <= set(BUILTIN_TABLES)


@given(st.data())
def test_pooled_threats_allow_each_ones_edits_in_one_budget(data):
    levels = data.draw(st.tuples(*[st.sampled_from(["char", "word"])] * 2))
    tables = [data.draw(threats(level)).table for level in levels]
    text, pooled = data.draw(texts_of("word", 4)), Threat(tables, 2)
    alone = [Threat(table, 1).space(text) for table in tables]
    assert set(pooled.with_delta(1).space(text)) == {it for space in alone for it in space}
    space = pooled.space(text)
    assert pooled.count(text) == space.count() == len(list(space))
    assert all(pooled.allows(text, space.edits_at(rank)) for rank in range(min(space.count(), 50)))
    assert pooled.fingerprint() == Threat(tables[::-1], 2).fingerprint()


def test_words_and_characters_share_a_budget_and_never_overlap():
    space = Threat([{"good": ["fine"]}, "leetspeak"], 2).space("good cat")
    assert "fine c4t" in space and "g00d cat" in space
    assert "f1ne cat" not in space and "fine c47" not in space


@pytest.mark.parametrize(
    ("table", "delta", "budget"),
    [
        ("leetspeak", "10%", 2),
        ({"good": ["fine"]}, "34%", 2),
        ({"good": ["fine"]}, "0%", 0),
        (["case", {"good": ["fine"]}], "50%", 8),
        ("leetspeak", "ALL", 9),
    ],
)
def test_a_budget_follows_the_text(table, delta, budget):
    assert Threat(table, delta).space("good, good cast!").delta == budget


@pytest.mark.parametrize("delta", ["101%", "-1%", "some", 1.5, True, "1001", "%"])
def test_a_bad_budget_is_refused(delta):
    with pytest.raises(InputError, match="a share such as 10%, or all"):
        Threat("case", delta)


def test_an_endless_space_holds_texts_past_the_searched_edits():
    space = Threat("spacing", "all").space("ab")
    assert (space.capped, space.delta) == (True, SEARCHED_EDITS)
    assert space.distance("a" + "." * 300 + "b") == 300 and "a,b" not in space
    assert space.sample(random.Random(0)) in space


@settings(max_examples=60)
@given(worlds(hidden=((), (3,))), st.sampled_from(["all", "30%"]), st.data())
def test_every_method_keeps_to_each_texts_own_budget(world, delta, data):
    world.threat, world.texts = world.threat.with_delta(delta), [it[:7] for it in world.texts]
    method = data.draw(
        st.sampled_from(["ibp", "linear", "incremental", "hotflip", "greedy", "linearize"])
    )
    for methods in [(), (method,)]:
        result = world.audit(*methods)
        for row in result.rows:
            own = world.threat.with_delta(world.threat.space(row.text).delta)
            robust = plain_radius(world.model, own, row.text) == own.delta
            assert row.verdict in (
                {"certified" if robust else "broken"} | ({"unknown"} if methods else set())
            )
        assert result.by_delta[delta] == result.accuracy and result.delta == delta


@pytest.mark.parametrize("methods", [(), ("exact",), ("enumerate",)])
def test_proving_the_searched_edits_does_not_certify_an_endless_space(methods):
    def score(texts):
        return [[len(text) - SEARCHED_EDITS - 5.5, 0] for text in texts]

    threat, options = Threat(insert="a", delta="all"), {"labels": LABELS, "track": False}
    if methods == ("exact",):
        model = random_model(["a"], 0, channels=2, width=1)
        result = audit_with(model, Dataset.of(["a"], model.predict(["a"])), threat, *methods)
    else:
        result = textward.audit(score, positive(""), threat, methods=methods, **options)
    (row,) = result.rows
    assert (row.verdict, row.safe_up_to, row.space_size) == ("unknown", SEARCHED_EDITS, None)
    assert result.accuracy.lower == 0 == result.by_delta["all"].lower < result.by_delta["10"].lower


def test_a_random_model_is_judged_under_an_unlimited_budget():
    result = audit_with(
        Noisy(0.1), positive("good good", "film"), Threat("leetspeak", "all"), max_queries=400
    )
    assert result.by_delta["0"].upper > result.accuracy.upper


def test_many_alternatives_do_not_starve_a_search():
    data, options = (
        positive("good plot and good cast and good music"),
        {"labels": LABELS, "track": False},
    )
    result = textward.audit(
        toy_function, data, "disguises", "all", methods=["greedy"], max_queries=200, **options
    )
    assert result.verdicts["broken"] == 1


def test_the_command_line_pools_threats_and_names_what_a_witness_hides(cli, trained, tmp_path):
    threat = ["--threat", "invisible", "--threat", "confusables", "--delta", "all"]
    done = cli("audit", trained, "--data", "sample", *threat, "--limit", 6, "--out", tmp_path)
    stored = json.loads((tmp_path / "result.json").read_text())
    assert (done.returncode, stored["delta"], stored["threat"]["name"]) == (
        0,
        "all",
        "invisible+confusables",
    )
    assert (
        stored["space_size"]["total"] is None and read_result(tmp_path).rows[0].space_size is None
    )
    assert "⟨U+" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("", "\u200b", "⟨U+200B⟩"),
        ("b", "В", "В⟨U+0412⟩"),
        ("р", "p", "p⟨U+0070⟩"),
        ("e", "e\u0301", "e⟨U+0301⟩"),
        ("l", "1", "1"),
        ("хорошо", "ладно", "ладно"),
    ],
)
def test_code_points_are_named_only_where_a_reader_would_be_misled(old, new, shown):
    assert code_points(old, new) == shown


def test_layer_methods_decline_words_and_characters_together():
    threat = Threat([{"good": ["okay"]}, "leetspeak"], 1)
    result = audit_with(toy_model(), positive("good"), threat, "exact", "ibp", "enumerate")
    assert [bool(it.skipped) for it in result.methods.values()] == [True, True, False]


@pytest.mark.parametrize("defense", ["ibp", "exact", "adversarial"])
def test_a_defense_that_needs_a_number_says_so(defense, tmp_path):
    spec = small_spec(threat={"table": ["leetspeak", "case"], "delta": "5%"}, defenses=[defense])
    with pytest.raises(InputError, match="a number as delta"):
        textward.train(spec, tmp_path, track=False)
