"""Verdicts that can be worked out by hand."""

import json
from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest

import textward
from builders import (
    LABELS,
    TOY_SCORES,
    audit_with,
    positive,
    random_model,
    set_weights,
    toy_function,
    toy_model,
)
from textward import Dataset, InputError, Threat
from textward.base.errors import SoundnessError
from textward.evaluation.evidence import Evidence, admit
from textward.evaluation.metrics import macro_f1, wilson_interval
from textward.methods.base import Finding
from textward.methods.context import Context
from textward.methods.executor import Executor
from textward.models.symbolic.conv import ConvModel, ConvSettings
from textward.spec.schema import AuditSpec
from textward.threats.space import Edit
from textward.verifiers.exact import ExactWorstCase


@pytest.mark.parametrize("methods", [(), ("exact",), ("enumerate",), ("incremental",)])
def test_the_three_verdicts(methods):
    data = positive("Good film!", "fine film", "bad film")
    result = audit_with(toy_model(), data, Threat({"good": ["okay"]}), *methods)
    assert [row.verdict for row in result.rows] == ["broken", "certified", "misclassified"]
    assert [row.prediction for row in result.rows] == ["Positive", "Positive", "negative"]
    assert [row.safe_up_to for row in result.rows] == [0, 1, None]
    assert (result.rows[0].witness, result.rows[0].changes) == ("Okay film!", [(0, 4, "Okay")])
    assert vars(result.accuracy) == {"clean": 2 / 3, "lower": 1 / 3, "upper": 1 / 3}
    assert result.trivial_certificates == 1


def test_named_methods_each_see_every_text_and_give_a_curve():
    data = positive("good", "good good good", "good good good good good good good", "bad")
    result = audit_with(toy_model(), data, Threat({"good": ["okay"]}, 3), "hotflip", "exact", "ibp")
    truth = {"1": 0.5, "2": 0.25, "3": 0.25}
    assert result.methods["exact"].accuracy == result.methods["hotflip"].accuracy == truth
    assert result.methods["ibp"].accuracy == {"1": 0, "2": 0, "3": 0}
    assert [method.examples for method in result.methods.values()] == [3, 3, 3]
    assert [point.lower for point in result.by_delta.values()] == [0.75, 0.5, 0.25, 0.25]


def test_the_cascade_stops_when_all_is_decided():
    result = audit_with(toy_model(), positive("good", "fine"), Threat({"good": ["okay"]}))
    assert list(result.methods) == ["exact"]


def test_hotflip_takes_the_steepest_flip_with_one_query():
    threat = Threat({"good": ["fine", "okay"], "fine": ["okay"]})
    (row,) = audit_with(toy_model(), positive("good fine film"), threat, "hotflip").rows
    assert (row.witness, row.queries) == ("okay fine film", 1)


@pytest.mark.parametrize("method", ["hotflip", "enumerate"])
@pytest.mark.parametrize("budget", [0, 1])
def test_a_query_budget_is_kept_and_named(method, budget):
    data, threat = positive("good good good"), Threat({"good": ["okay"]}, 3)
    result = audit_with(toy_model(), data, threat, method, max_queries=budget)
    assert (result.rows[0].verdict, result.rows[0].queries) == ("unknown", budget)
    assert "out of queries" in result.rows[0].reason
    assert (result.accuracy.lower, result.accuracy.upper) == (0, 1)


def test_enumeration_reports_the_budgets_that_it_finished():
    data, threat = positive("good " * 5), Threat({"good": ["fine"]}, 3)
    rows = [
        audit_with(toy_model(), data, threat, "enumerate", max_queries=n).rows[0]
        for n in (4, 5, 14, 15, 25)
    ]
    assert [row.safe_up_to for row in rows] == [0, 1, 1, 2, 3]


@pytest.mark.parametrize("methods", [(), ("exact",), ("incremental",), ("enumerate",)])
def test_a_tie_goes_to_the_lowest_class(methods):
    threat = Threat({"good": ["plain"], "bad": ["plain"]})
    data = Dataset.of(["good", "bad"], ["positive", "negative"])
    loses, keeps = audit_with(toy_model(), data, threat, *methods).rows
    assert (loses.verdict, loses.witness) == ("broken", "plain")
    if methods in [(), ("enumerate",)]:
        assert (keeps.verdict, keeps.method) == ("certified", "enumerate")
    else:
        assert (keeps.verdict, "rounding tolerance" in keeps.reason) == ("unknown", True)


def test_ibp_folds_the_last_layer_into_the_margin():
    """One unit h in [0, 1], and the logits h + 0.5 and h: bounding each alone would fail."""
    model = set_weights(
        ConvModel(ConvSettings(channels=1, width=1, embedding=1), LABELS, ["a", "b"], 1),
        embedding=[[0.0], [0.0], [0.0], [1.0]],
        kernel=[[[1.0]]],
        bias=[0.0],
        layers__0__weight=[[1.0], [1.0]],
        layers__0__bias=[0.5, 0.0],
    )
    result = audit_with(model, Dataset.of(["a"], ["negative"]), Threat({"a": ["b"]}), "ibp")
    assert result.rows[0].verdict == "certified"


def test_deleting_everything_is_scored_as_the_empty_text():
    (row,) = audit_with(
        toy_char_model(), positive("gg"), Threat(delete=True, delta=2), "exact"
    ).rows
    assert (row.witness, row.safe_up_to) == ("", 1)


def test_a_deletion_pulls_a_symbol_across_the_cut():
    model, threat = toy_char_model(max_length=2), Threat(delete=True)
    (row,) = audit_with(model, positive("ggb"), threat, "exact").rows
    assert (row.witness, row.truncated) == ("gb", True)


def toy_char_model(**settings):
    toy = toy_model({"g": 1.0, "b": -5.0})
    model = ConvModel(
        toy.settings.model_copy(update={"level": "char", **settings}), LABELS, "gb", 1
    )
    model.load_state_dict(toy.state_dict())
    return model


def test_the_state_limit_is_named_and_the_smaller_budget_reported():
    data, threat = positive("g" * 40), Threat({"g": ["x", "y"]}, 6)
    (row,) = audit_with(toy_char_model(), data, threat, "exact", max_states=300).rows
    assert (row.verdict, row.reason) == ("unknown", "exact: state limit reached (--max-states)")
    assert 0 < row.safe_up_to < 6


def test_a_method_that_cannot_take_the_threat_says_so():
    threat = Threat({"g": ["b"]}, insert="b")
    result = audit_with(toy_char_model(), positive("g" * 50), threat, "ibp", "linear")
    assert (result.rows[0].verdict, result.rows[0].reason) == ("unknown", "no method fits")
    assert result.methods["ibp"].accuracy == result.methods["linear"].accuracy == {}
    assert any("ibp did not run: it handles substitutions only" in it for it in result.warnings)


def test_a_method_that_cannot_take_the_model_is_refused():
    model, data = random_model(["a"], 0, hidden=(2,)), Dataset.of("a", "A")
    with pytest.raises(InputError, match=r"hidden layers.*Use: ibp"):
        audit_with(model, data, Threat("keyboard_one"), "exact")


def test_odd_texts_get_verdicts(trained):
    texts = ["", "a", "?!", "ok", "Привет, 世界 🙂", "İß\0\ud800", "very " * 5000]
    model = textward.load_model(trained)
    for threat in (Threat("keyboard_one", 2), Threat("keyboard_all", 1, delete=True, swap=True)):
        result = audit_with(model, Dataset.of(texts, model.predict(texts)), threat)
        assert {row.verdict for row in result.rows} <= {"certified", "broken"}
        assert [row.truncated for row in result.rows] == [False] * 6 + [True]
        assert any("longer than the model reads" in it for it in result.warnings)


@pytest.mark.parametrize("methods", [(), ("exact",), ("ibp",), ("linear",), ("incremental",)])
@pytest.mark.parametrize("poison", [np.nan, np.inf])
def test_a_score_that_is_not_finite_never_certifies(methods, poison):
    model = toy_model({**TOY_SCORES, "odd": poison})
    with np.errstate(all="ignore"):
        result = audit_with(
            model, positive("good good", "odd"), Threat({"good": ["odd"]}), *methods
        )
    assert [row.verdict for row in result.rows] == ["unknown", "misclassified"]


def test_set_ups_that_only_look_robust_are_flagged():
    data = Dataset.of(["film", "plot"], ["negative", "positive"])
    result = audit_with(toy_model(), data, Threat({"good": ["okay"]}))
    assert result.constant
    assert "constant model" in result.warnings[0] and "allows no edit" in result.warnings[1]


@pytest.mark.parametrize(
    "finding",
    [
        Finding(witness=(Edit(0, 4, "fine"),)),  # does not fool the model
        Finding(witness=(Edit(0, 4, "bad"),)),  # outside the threat
        Finding(safe_up_to=1, witness=(Edit(0, 4, "okay"),)),
    ],
)
def test_a_false_claim_stops_the_run(finding):
    context = Context(toy_model(), Threat({"good": ["okay", "fine"]}), AuditSpec())
    with pytest.raises(SoundnessError):
        admit(ExactWorstCase(context), [Evidence("good", 1, delta=1)], [finding], Executor())


def test_a_scoring_function_is_enumerated(tmp_path):
    data, table = positive("good film", "good good"), {"good": ["okay"]}
    result = textward.audit(toy_function, data, table, 1, labels=LABELS, out=tmp_path, track=False)
    assert [row.verdict for row in result.rows] == ["broken", "certified"]
    assert (
        json.loads((tmp_path / "result.json").read_text())["methods"]["enumerate"]["certified"] == 1
    )


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda texts: [[0.5] * 3] * len(texts), {}, "a row of 2 scores"),
        (toy_function, {"methods": ["ibp"]}, "this is a scoring function"),
        (toy_function, {"labels": ()}, "labels="),
    ],
)
def test_functions_that_cannot_be_audited(function, options, message):
    with pytest.raises(InputError, match=message):
        textward.audit(
            function, positive("good"), "keyboard_one", 1, **{"labels": LABELS, **options}
        )


@pytest.mark.parametrize(("hits", "total"), [(0, 10), (7, 10), (10, 10), (1300, 1821)])
def test_intervals_equal_scipys(hits, total):
    expected = binomtest(hits, total).proportion_ci(method="wilson")
    assert wilson_interval(hits / total, total) == pytest.approx(tuple(expected), abs=1e-6)


def test_macro_f1():
    assert macro_f1(Counter(zip("aaab", "aabb", strict=True))) == pytest.approx((4 / 5 + 2 / 3) / 2)
