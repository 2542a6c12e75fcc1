"""A budget of a thousand edits on a long text."""

import tracemalloc

import pytest

from builders import World, audit_with, toy_model
from textward import Dataset, Threat
from textward.attacks import beams
from textward.attacks.recipes import hotflip
from textward.models.external.function import FunctionModel
from textward.threats.threat import MAX_SPACE_SIZE


@pytest.mark.parametrize("methods", [(), ("random",), ("enumerate",)])
@pytest.mark.parametrize("edits", [{}, {"insert": "x", "swap": True}])
def test_memory_does_not_grow_with_the_budget(methods, edits):
    """The exact counts for this text alone would take gigabytes."""
    model = FunctionModel(lambda texts: [[0, 1]] * len(texts), ["no", "yes"], ["probe"])
    threat, data = Threat("keyboard_one", 1000, **edits), Dataset.of(["word " * 1000], ["yes"])
    audit_with(model, data, threat, *methods, max_queries=2)  # compiling is not measured
    tracemalloc.start()
    try:
        (row,) = audit_with(model, data, threat, *methods, max_queries=12).rows
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (row.verdict, row.queries, row.space_size) == ("unknown", 12, MAX_SPACE_SIZE)
    assert peak < 30 << 20


@pytest.mark.parametrize("method", ["exact", "hotflip", "linearize"])
def test_a_witness_of_many_edits_is_found(method):
    threat = Threat({"good": ["bad", "not bad"]}, 1000)
    world = World(toy_model(max_length=500), threat, ["good " * 61])
    (row,) = world.audit(method, beam_width=2).rows
    assert row.verdict == "broken" and 31 <= row.edits <= 38
    assert row.safe_up_to == (30 if method == "exact" else 0)


@pytest.mark.parametrize("method", ["linear", "incremental"])
def test_bounds_prove_many_edits_and_no_more(method):
    world = World(toy_model(), Threat({"good": ["bad"]}, 1000), ["good " * 61])
    (row,) = world.audit(method).rows
    assert 25 <= row.safe_up_to <= 30


def test_hotflip_shortlists_the_sites_that_matter(monkeypatch):
    monkeypatch.setattr(beams, "MOST_SITES", 4)
    monkeypatch.setattr(hotflip, "MOST_SITES", 4)
    model = toy_model({"so": 0.1, "very": 0.2, "good": 2.0, "bad": -9.0})
    world = World(model, Threat({"so": ["very"], "good": ["bad"]}), ["so " * 9 + "good so so"])
    (row,) = world.audit("hotflip", beam_width=1).rows
    assert row.witness == "so " * 9 + "bad so so"
