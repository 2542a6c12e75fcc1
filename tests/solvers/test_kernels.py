"""The numbers inside the verifiers, against plain computations on every member."""

import numpy as np
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from builders import World, awkward_worlds, random_model, worlds
from textward import Threat
from textward.attacks.flips import flip_once
from textward.solvers import edit_graph, gains, viterbi_lengths
from textward.solvers.edit_graph import needs_arcs
from textward.solvers.intervals import margin_bounds
from textward.solvers.lattice import Aligner
from textward.solvers.margins import rival_margins
from textward.solvers.relaxation import margin_planes, neighbourhood
from textward.solvers.solver import LengthSolver, solver_for
from textward.solvers.worst_case import worst_texts
from textward.threats.space import apply_edits
from twins import (
    doubled,
    embed,
    mean_relu,
    plain_head,
    plain_margin_bounds,
    plain_members,
    plain_windows,
)

HEADS = ((), (3,), (4, 3), (3, 3, 3))
NO_LIMIT = 10**8


def pooled_of(model, texts):
    encoded = model.encode(texts)
    return model.weights(encoded.symbols).pooled(encoded.ids, encoded.starts)


def aligner_of(world):
    return Aligner(world.model.vocabulary, world.threat)


def check_minima(world, solver):
    model, delta, rows = world.model, world.threat.delta, np.arange(len(world.texts))
    weights = model.weights(solver.symbols)
    directions = np.random.default_rng(0).normal(size=(len(rows), model.settings.channels))
    solution = solver.solve(weights, rows, directions, delta, NO_LIMIT)
    best = solution.values.argmin(axis=1)
    reached = (weights.pooled(*solution.encode(best)) * directions).sum(axis=1)
    np.testing.assert_allclose(reached, solution.values.min(axis=1), atol=1e-9)
    for row, text in enumerate(world.texts):
        edits = solution.edits(row, best[row])
        assert world.threat.allows(text, edits) and len(edits) == best[row]
        value = pooled_of(model, [apply_edits(text, edits)])[0] @ directions[row]
        np.testing.assert_allclose(value, reached[row], atol=1e-9)
        sizes, members = zip(*plain_members(world.threat, text), strict=True)
        values = pooled_of(model, members) @ directions[row]
        for budget in range(delta + 1 if solver.complete[row] else 0):
            least = values[np.array(sizes) <= budget].min()
            np.testing.assert_allclose(solution.values[row, : budget + 1].min(), least, atol=1e-9)


@given(worlds())
def test_both_recursions_find_the_least_substitution(world):
    check_minima(world, solver_for(aligner_of(world), world.texts))
    check_minima(world, LengthSolver(world.model.vocabulary, world.threat, world.texts))


@given(st.one_of(worlds(lengths=True), worlds("char", "word", lengths=True)))
def test_the_recursion_with_lengths_finds_the_least_member(world):
    check_minima(world, solver_for(aligner_of(world), world.texts))


@given(awkward_worlds())
def test_the_recursions_take_substrings_or_say_that_they_do_not(world):
    assume(not needs_arcs(world.model.settings.level, world.threat))
    check_minima(world, solver_for(aligner_of(world), world.texts))


@pytest.mark.parametrize("cut", [2, 9, 100])
def test_the_ring_of_states_and_the_graphs_horizon_lose_nothing(cut, monkeypatch):
    monkeypatch.setattr(viterbi_lengths, "_LEAST_LIVE", 1)
    monkeypatch.setattr(viterbi_lengths, "_FIRST_CAPACITY", 1)
    monkeypatch.setattr(viterbi_lengths, "_LIVE_SHARE", 64)
    monkeypatch.setattr(edit_graph, "MAX_DELTA", 2)
    threat = Threat({"abc": [""], "a": ["dd"], "c": ["b"]}, 2, insert="c", swap=True)
    model = random_model(list("abcd"), cut, channels=4, width=3, max_length=cut)
    world = World(model, threat, ["abcabcdabcabcabcdd", "dabcabcacbdabcaabc"])
    check_minima(world, solver_for(aligner_of(world), world.texts))


@given(st.one_of(worlds(), worlds("char", lengths=True)))
def test_exact_training_gets_the_member_with_the_least_margin(world):
    model, solver = world.model, solver_for(aligner_of(world), world.texts)
    labels, weights = np.zeros(len(world.texts), np.int64), model.weights(solver.symbols)
    worst = worst_texts(solver, weights, labels, world.threat.delta, NO_LIMIT)
    margins = rival_margins(weights.activations(weights.pooled(*worst))[-1], labels).min(axis=1)
    for text, margin in zip(world.texts, margins, strict=True):
        scores = model.scores([member for _, member in plain_members(world.threat, text)])
        np.testing.assert_allclose(margin, (scores[:, :1] - scores[:, 1:]).min(), atol=1e-9)


@given(worlds(hidden=HEADS), st.sampled_from([0.0, 0.4, 1.0, 3.0]))
def test_interval_bounds_and_their_gradients_equal_the_papers_form(world, delta):
    model, lattice = doubled(world.model), aligner_of(world).lattice(world.texts)
    assume(lattice.complete.all())
    layers = [(layer.weight.T, layer.bias) for layer in model.layers]
    labels = torch.ones(len(world.texts), dtype=torch.long)
    fast = margin_bounds(model.tables(lattice.symbols), model.bias, layers, lattice, labels, delta)
    plain = torch.stack(
        [plain_margin_bounds(model, world.threat, t, 1, delta) for t in world.texts]
    )
    torch.testing.assert_close(fast, plain)
    if (model.kernel % 1).any():  # whole numbers tie, and a tie has many gradients
        both = (torch.autograd.grad(it.sin().sum(), model.parameters()) for it in (fast, plain))
        torch.testing.assert_close(*both)


@given(worlds(), st.sampled_from([1, 3, 256]))
def test_a_gain_is_what_the_groups_last_edit_adds_wherever_a_block_ends(world, block):
    lattice = aligner_of(world).lattice(world.texts)
    weights = world.model.weights(lattice.symbols)
    for row in np.flatnonzero(lattice.complete):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(gains, "_BLOCK", block)
            near = neighbourhood(weights, lattice, row, world.threat.delta, NO_LIMIT)
        choices = [np.zeros(near.length, np.int64)]  # the empty group comes first
        for edit, parent in zip(near.groups.last, near.groups.parents, strict=True):
            choices.append(choices[parent + 1].copy())
            choices[-1][near.edits.positions[edit]] = near.edits.choices[edit]
        members = [apply_edits(world.texts[row], lattice.edits(row, it)) for it in choices]
        outputs = weights.activations(pooled_of(world.model, members))[0]
        added = outputs[1:] - outputs[near.groups.parents + 1]
        np.testing.assert_allclose(near.moves, added, atol=1e-9)


@given(worlds(hidden=HEADS))
def test_gain_bounds_and_margin_planes_hold_for_every_member(world):
    model, delta = world.model, world.threat.delta
    lattice = aligner_of(world).lattice(world.texts)
    weights = model.weights(lattice.symbols)
    for row in np.flatnonzero(lattice.complete):
        near = neighbourhood(weights, lattice, row, delta, NO_LIMIT)
        sizes, members = zip(*plain_members(world.threat, world.texts[row]), strict=True)
        outputs = weights.activations(pooled_of(model, members))
        for budget in range(1, delta + 1):
            inside = np.array(sizes) <= budget
            first, logits = outputs[0][inside], outputs[-1][inside]
            lower = near.clean + near.least(near.moves, budget)
            assert (lower <= first.min(axis=0) + 1e-9).all()
            if budget == 1:  # single edits cannot disagree, so the bound is reached
                np.testing.assert_allclose(lower, first.min(axis=0), atol=1e-9)
            slopes, shifts = margin_planes(near, 0, budget)
            assert (first @ slopes + shifts <= logits[:, :1] - logits[:, 1:] + 1e-9).all()


@given(worlds(hidden=HEADS))
def test_a_flip_is_the_best_by_the_gradient_of_the_loss(world):
    model, lattice = doubled(world.model), aligner_of(world).lattice(world.texts)
    assume(lattice.complete.all())
    labels, choices = np.zeros(len(world.texts), np.int64), np.zeros_like(lattice.kinds)
    rows = flip_once(
        model.weights(lattice.symbols), lattice, np.arange(len(labels)), labels, choices
    )
    for row, text in enumerate(world.texts):
        clean = embed(model, text).detach().requires_grad_()
        singles = [it for _, it in plain_members(world.threat.with_delta(1), text)]
        ids = model.encode([text])
        others = [it for it in singles if not _same_reading(model.encode([it]), ids)]
        assert (row in rows) == bool(others)
        if others and (model.kernel % 1).any():
            logits = plain_head(model, mean_relu(plain_windows(model, clean)))
            # The loss is softplus of this, so both rank the flips alike.
            (gradient,) = torch.autograd.grad(logits[1:].logsumexp(0) - logits[0], clean)
            flipped = apply_edits(text, lattice.edits(row, choices[lattice.positions(row)]))
            rises = [((embed(model, it) - clean) * gradient).sum() for it in [flipped, *others]]
            assert rises[0] >= max(rises) - 1e-9


def _same_reading(one, other):
    return np.array_equal(one.symbols[one.ids], other.symbols[other.ids])
