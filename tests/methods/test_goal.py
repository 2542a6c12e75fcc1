"""Every method follows the goal, or declines it. Every query passes the meter."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builders import LABELS, worlds
from networks import random_network
from textward import Dataset, Threat
from textward.evaluation.audit import run_audit
from textward.methods.context import Context
from textward.methods.goal import Goal
from textward.models.external.function import FunctionModel
from textward.spec.schema import AuditSpec


@dataclass(frozen=True)
class Handicap(Goal):
    """The first class needs a lead, as under a threshold on its probability."""

    lead: float

    def offsets(self, classes):
        return -self.lead * (np.arange(classes) == 0)

    def decision_scores(self, logits):
        return logits + self.offsets(logits.shape[-1])


class Squared(Goal):
    def decision_scores(self, logits):
        return logits**2


def audit_against_brute_force(model, threat, texts, goal, methods):
    def classes(texts):
        return goal.decision_scores(model.scores(texts)).argmax(1)

    data = Dataset.of(texts, [model.labels[at] for at in classes(texts)])
    limits = AuditSpec(methods=methods, max_queries=10**6)
    result = run_audit(Context(model, threat, limits, goal=goal), data)
    for row in result.rows:
        safe = list(threat.with_delta(row.safe_up_to).space(row.text))
        assert len(set(classes(safe))) == 1
        assert row.witness is None or classes([row.witness]) != classes([row.text])
    return result


@settings(max_examples=60)
@given(worlds(hidden=((), (3,))), st.sampled_from([-1.37, 0.61, 2.93]))
def test_methods_on_layers_take_their_margins_from_the_goal(world, lead):
    exact = [] if world.model.settings.hidden else ["exact"]
    for method in [*exact, "ibp", "linear", "incremental", "linearize", "hotflip", "enumerate"]:
        result = audit_against_brute_force(
            world.model, world.threat, world.texts, Handicap(lead), [method]
        )
        assert method != "enumerate" or not result.verdicts["unknown"]


@pytest.mark.parametrize("lead", [-4.0, -1.0, 1.0, 4.0])
def test_bounds_through_a_max_pool_follow_the_goal(lead):
    model, threat = random_network("textcnn"), Threat({"a": ["b"], "bb": ["dad"]}, 1, level="word")
    texts = [f"{first} {second} . dad" for first in ("a", "bb", ",") for second in ("a", "bb", "b")]
    audit_against_brute_force(model, threat, texts, Handicap(lead), ["ibp"])


@settings(max_examples=20)
@given(worlds())
def test_a_goal_that_is_not_linear_is_left_to_the_methods_on_scores(world):
    given = (world.model, world.threat, world.texts, Squared())
    cascade = audit_against_brute_force(*given, [])
    assert not cascade.verdicts["unknown"]
    assert set(cascade.methods) <= {"hotflip", "greedy", "beam", "enumerate"}
    assert "not linear" in audit_against_brute_force(*given, ["exact"]).methods["exact"].skipped


@pytest.mark.parametrize("noise", [0, 1])
def test_the_meter_counts_every_text_that_a_function_scores(noise):
    asked, rng = [], np.random.default_rng(0)

    def score(texts):
        asked.extend(texts)
        return [[noise * rng.random(), text.count("o") - 0.5] for text in texts]

    data = Dataset.of(["good food", "on", "bad"], ["positive", "positive", "negative"])
    context = Context(
        FunctionModel(score, LABELS, data.texts),
        Threat("keyboard_one", 2),
        AuditSpec(max_queries=300),
    )
    assert run_audit(context, data).cost["queries"] == len(asked) > context.model.probe_queries
