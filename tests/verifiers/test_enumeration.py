"""Sharing enumeration out: the answer never depends on the workers or their order."""

import random
from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import textward
from builders import World, audit_with, random_model, worlds
from textward import Dataset, InputError, RunError, Threat
from textward.methods.executor import Executor
from textward.models.external.function import FunctionModel


class Shuffling(Executor):
    """Many jobs in flight, finishing in any order."""

    def __init__(self, seed):
        super().__init__()
        self.capacity, self._rng, self.most_in_flight = 7, random.Random(seed), 0

    def collect(self):
        self.most_in_flight = max(self.most_in_flight, len(self._waiting))
        self._rng.shuffle(self._waiting)
        return super().collect()


def counting_model(fooled_by=()):
    seen = Counter()

    def score(texts):
        seen.update(texts)
        return [[0, -1 if text in fooled_by else 1] for text in texts]

    model = FunctionModel(score, ["no", "yes"], ["probe"])
    del seen["probe"]
    return model, seen


LONG, THREAT = Dataset.of(["a" * 40], ["yes"]), Threat({"a": ["b"]}, 3)


@given(worlds(lengths=True), st.integers(0, 400), st.integers())
def test_any_order_gives_the_same_rows(world, queries, seed):
    alone = world.audit("enumerate", max_queries=queries)
    assert (
        world.audit("enumerate", max_queries=queries, executor=Shuffling(seed)).rows == alone.rows
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_lowest_ranked_witness_wins(seed):
    members = list(THREAT.space(LONG.texts[0]))
    model, _ = counting_model({members[rank] for rank in (900, 1100, 3000, 9000)})
    (row,) = audit_with(model, LONG, THREAT, "enumerate", executor=Shuffling(seed)).rows
    assert (row.witness, row.queries, row.safe_up_to) == (members[900], 900, 2)


def test_one_text_feeds_all_workers_and_each_member_is_scored_once():
    (model, seen), executor = counting_model(), Shuffling(0)
    (row,) = audit_with(model, LONG, THREAT, "enumerate", executor=executor).rows
    assert (row.verdict, row.queries) == ("certified", 10_700)
    assert seen == Counter(THREAT.space(LONG.texts[0]))
    assert executor.most_in_flight == executor.capacity


def test_the_model_sees_no_more_than_the_budget_and_stops_at_a_witness():
    model, seen = counting_model()
    audit_with(model, LONG, THREAT, "enumerate", max_queries=100)
    assert seen.total() == 1 + 100
    model, seen = counting_model({"b" + "a" * 39})
    audit_with(model, LONG, THREAT.with_delta(30), "enumerate")
    assert seen.total() < 100


def test_actors_give_the_same_rows_as_one_process(shared_ray):
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(list("abc "), size)) for size in [60, *range(70)]]
    world = World(
        random_model(list("abc "), 3, hidden=(4,)), Threat({"a": ["b", "c"], "b": ["a"]}, 3), texts
    )
    scores = world.model.scores(texts)
    world.model.layers[-1].bias.data[0] += np.median(scores[:, 1] - scores[:, 0])  # half flip
    options = {"methods": ["enumerate", "incremental", "linearize"], "track": False}
    one, two = (
        textward.audit(world.model, world.data, world.threat, workers=workers, **options)
        for workers in (1, 2)
    )
    assert one.rows == two.rows
    assert {row.verdict for row in one.rows} == {"certified", "broken"}
    for name, method in one.methods.items():
        assert asdict(method) | {"seconds": 0} == asdict(two.methods[name]) | {"seconds": 0}


def test_an_error_in_an_actor_fails_the_run(shared_ray):
    def score(texts):
        return [[0, 1 / (text == "a")] for text in texts]

    data = Dataset.of(["a"], ["yes"])
    with pytest.raises(RunError, match="ZeroDivisionError"):
        textward.audit(score, data, THREAT, labels=["no", "yes"], workers=2, track=False)


def test_more_workers_than_cpus_are_refused(trained):
    with pytest.raises(InputError, match="--workers 9999 needs as many CPUs"):
        textward.audit(trained, "sample", THREAT, workers=9999, track=False)
