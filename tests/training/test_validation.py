"""Validation on a sample during training, and in full for a sweep's finalists."""

import json

import numpy as np
import pytest
from torch.nn.functional import cross_entropy

import textward
from builders import fit_of, small_spec
from textward.defenses.base import Batch
from textward.evaluation.results import Accuracy
from textward.training.scores import Score

RNN = {"kind": "textrnn", "channels": 4, "embedding": 8, "max_length": 16}
SAMPLED = {"data": "sample_large", "model": RNN, "search": {"max_queries": 10}}


def test_attacks_meet_a_sample_and_the_clean_pass_meets_all():
    fit = fit_of(**SAMPLED, training={"steps": 25, "evaluations": 2, "learning_rate": 0.02})
    *_, last = fit.validations()
    full = fit.full_score()
    assert (last.score.sample, full.sample) == (25 * 64 // (2 * 2 * 10), None)
    assert full.accuracy.clean == last.score.accuracy.clean > 0.6
    assert full.accuracy.upper == pytest.approx(last.score.accuracy.upper, abs=0.2)


@pytest.mark.parametrize(
    "change",
    [
        {"model": {"kind": "conv"}},
        {"training": {"steps": 1, "validation_limit": 40}},
        {"search": {"max_queries": 0}},
    ],
)
def test_no_sample_is_drawn_where_it_is_not_needed_or_a_limit_is_set(change):
    fit = fit_of(**SAMPLED | {"training": {"steps": 1}} | change)
    assert next(fit.validations()).score.sample is None


def test_a_samples_figures_are_scaled_to_the_clean_accuracy_of_all():
    sample, whole = (
        Score(1, it, False) for it in (Accuracy(0.5, 0.1, 0.25), Accuracy(0.8, 0, 0.8))
    )
    assert sample.extended_to(whole, 20).accuracy == Accuracy(0.8, 0.8 * 0.2, 0.4)


def test_a_winner_is_one_of_three_finalists_and_has_its_figure_from_all_rows(shared_ray, tmp_path):
    rates = {"choice": [0.005, 0.01, 0.02, 0.04]}
    defenses = [{"kind": "none", "learning_rate": rates}]
    spec = small_spec(**SAMPLED, defenses=defenses, audit={"limit": 2, "max_queries": 2})
    (winner,) = textward.sweep(spec, tmp_path, track=False).defenses
    fit = fit_of(
        **SAMPLED, defenses=[{"kind": "none", "learning_rate": winner.params["learning_rate"]}]
    )
    list(fit.validations())
    assert winner.validation == fit.full_score().accuracy != fit.best.accuracy
    assert json.loads((tmp_path / "none" / "training.json").read_text())["sample"] == 32


@pytest.mark.parametrize("kind", ["ibp", "exact"])
def test_a_margin_lowers_the_true_class_in_the_worst_case_only(kind):
    entry = {"kind": kind, "margin": 1.5, "kappa_end": 0.25, "ramp": 0.0, "train_delta": 1}
    fit = fit_of(defenses=[entry])
    batch = Batch(["123", "4"], np.array([0, 1]), 1.0, 0)  # no edits, so each is its worst case
    found, logits, targets = (
        fit.trainer.defense.loss(batch).item(),
        fit.model(batch.texts),
        batch.targets,
    )
    lowered = logits.clone()
    lowered[range(2), targets] -= 1.5
    plain = 0.25 * cross_entropy(logits, targets) + 0.75 * cross_entropy(lowered, targets)
    assert found == pytest.approx(plain.item(), abs=1e-5)
