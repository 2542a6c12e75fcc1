"""Noise must pass neither for robustness nor for a successful attack."""

import numpy as np
import pytest

import textward
from builders import LABELS, audit_with, positive
from networks import Noisy
from textward import InputError, Threat
from textward.models.external.function import FunctionModel

WORSE = Threat({"good": ["fine", "okay"]}, 2)


def test_a_model_that_ignores_its_input_keeps_its_accuracy_under_attack():
    rng, seen = np.random.default_rng(0), []

    def coin(texts):
        seen.extend(texts)
        return [[0, 1] if rng.random() < 0.9 else [1, 0] for _ in texts]

    data = positive(*(f"good good good {n}" for n in range(60)))
    result = textward.audit(coin, data, WORSE, labels=LABELS, max_queries=100, track=False)
    assert result.random and result.verdicts["unknown"] == 60
    assert (
        result.accuracy.lower == 0 and 0.87 < result.accuracy.upper <= result.accuracy.clean < 0.92
    )
    assert 0 < max(row.queries for row in result.rows) <= 100


def test_a_function_that_seldom_varies_is_still_found_random():
    rng = np.random.default_rng(1)
    assert FunctionModel(
        lambda texts: [[0, rng.random() < 0.97] for _ in texts], LABELS, ["a"]
    ).random


def test_the_adaptive_attack_sees_through_noise_that_misleads_the_published_one():
    data = positive(*(f"good good good good x{n}" for n in range(20)))  # 8, and -4 at worst
    threat = WORSE.with_delta(4)
    result = audit_with(Noisy(1.5), data, threat, "greedy", draws=32)
    published, adaptive = (result.evaluations[it] for it in ("as_published", "adaptive"))
    assert result.accuracy.clean > 0.99 and published > 0.4 and adaptive < 0.15
    assert result.accuracy.upper == adaptive == result.methods["greedy"].accuracy["4"]
    assert result.verdicts == {"misclassified": 0, "broken": 20, "certified": 0, "unknown": 0}
    assert all(
        row.witness in threat.space(row.text) and row.shares["attacked"] < 0.5
        for row in result.rows
    )
    assert any("texts crafted on its base" in it for it in result.warnings)
    assert audit_with(Noisy(1.5), data, threat, "greedy", draws=32).rows == result.rows


def test_noise_that_ends_every_search_at_once_is_flagged():
    data = positive(*(f"{'good ' * 6}x{n}" for n in range(12)))
    table = {"good": [*(f"fine {n}" for n in range(30)), "bad"]}
    result = audit_with(Noisy(6.0), data, Threat(table, 6), "greedy", draws=32, max_queries=3000)
    assert any("more edits do not help" in it for it in result.warnings)


def test_a_faint_noise_gives_the_figures_of_the_base_and_no_warning_of_masking():
    data = positive("good", "good good good good", "bad")
    result = audit_with(Noisy(1e-3), data, WORSE, draws=4)
    assert [row.verdict for row in result.rows] == ["broken", "unknown", "misclassified"]
    assert vars(result.accuracy) == pytest.approx({"clean": 2 / 3, "lower": 0, "upper": 1 / 3})
    assert not any("Masked" in it for it in result.warnings)


def test_each_example_has_noise_of_its_own():
    rows = audit_with(Noisy(3.0), positive(*["good"] * 8), WORSE.with_delta(0), "greedy").rows
    assert len({row.shares["clean"] for row in rows}) > 2
    assert {row.verdict for row in rows} == {"unknown"}


@pytest.mark.parametrize("method", ["enumerate", "exact", "ibp"])
def test_no_verifier_takes_a_random_model(method):
    with pytest.raises(InputError, match="does not apply"):
        audit_with(Noisy(1.0), positive("good"), WORSE, method)
