import numpy as np
import pytest
import torch

import textward
from builders import small_spec
from textward import InputError
from textward.data.counter_fitting import STEP, counter_fit
from textward.data.vectors import Vectors, load_vectors


def cosine(vectors, one, other):
    u, v = (vectors.values[vectors.rows[word]] for word in (one, other))
    return u @ v / np.linalg.norm(u) / np.linalg.norm(v)


@pytest.fixture
def vectors():
    values = np.random.default_rng(0).normal(size=(8, 6)).astype(np.float32)
    values[3] = values[2] + 0.7 * values[3]  # c and d are neighbours, but antonyms
    values[4] = values[0] + 0.2 * values[4]  # e is a neighbour of a
    return Vectors({word: row for row, word in enumerate("abcdefgh")}, values)


def test_a_step_of_counter_fitting_follows_the_gradient_of_the_papers_cost(vectors):
    def unit(values):
        return values / values.norm(dim=1, keepdim=True)

    start = current = unit(torch.tensor(vectors.values).double())
    before = start @ start.T
    for _ in range(3):
        own = current.clone().requires_grad_()
        cosines = unit(own) @ current.T
        costs = [
            (0, 1 - cosines[0, 1]),
            (1, 1 - cosines[1, 0]),
            (2, cosines[2, 3]),
            (3, cosines[3, 2]),
        ]
        close = (before >= 0.8).fill_diagonal_(False).nonzero().tolist()
        costs += [(i, before[i, j] - cosines[i, j]) for i, j in close if {i, j} != {2, 3}]
        active = [(word, cost) for word, cost in costs if cost > 1e-9]
        terms = torch.bincount(torch.tensor([word for word, _ in active]), minlength=8).clamp(min=1)
        (gradient,) = torch.autograd.grad(sum(cost for _, cost in active), own)
        current = unit(current - STEP * gradient / terms[:, None])
    fitted = counter_fit(vectors, [("a", "b")], [("c", "d")], epochs=3)
    np.testing.assert_allclose(fitted.values, current, atol=1e-5)


def test_synonyms_meet_antonyms_part_and_the_rest_stays(vectors):
    fitted = counter_fit(vectors, [("a", "b"), ("c", "d"), ("a", "absent")], [("d", "c")], 60)
    assert cosine(fitted, "a", "b") > 0.9 > cosine(vectors, "a", "b")
    assert cosine(fitted, "c", "d") < 0.5 < cosine(vectors, "c", "d")
    assert cosine(fitted, "a", "e") > 0.9
    assert cosine(fitted, "g", "h") == pytest.approx(cosine(vectors, "g", "h"), abs=1e-6)


def test_the_command_writes_vectors_that_a_spec_can_freeze(tmp_path, cli):
    (tmp_path / "v.txt").write_text("4 2\ngreat 1 0\nawful 1 0.2\nsuperb 0 1\nunseen 3 4\n")
    (tmp_path / "s.tsv").write_text("great\tsuperb\n")
    (tmp_path / "a.tsv").write_text("great\tawful\n")
    lists = ["--synonyms", tmp_path / "s.tsv", "--antonyms", tmp_path / "a.tsv"]
    assert (
        cli("counter-fit", tmp_path / "v.txt", "--out", tmp_path / "f.txt", *lists).returncode == 0
    )
    assert cosine(load_vectors(str(tmp_path / "f.txt")), "great", "superb") > 0.5

    model = {"level": "word", "embedding": str(tmp_path / "f.txt"), "channels": 4}
    threat = {"table": str(tmp_path / "s.tsv"), "delta": 1}
    spec = small_spec(model=model, threat=threat, defenses=["ibp"])
    trained = textward.train(spec, tmp_path / "out", track=False).model
    assert trained.embedding[trained.vocabulary.id_of("Unseen")].tolist() == pytest.approx(
        [0.6, 0.8]
    )


@pytest.mark.parametrize("line", ["b 1", "b 1 x", "b 1 nan"])
def test_a_bad_vector_is_named(tmp_path, line):
    (tmp_path / "v.txt").write_text(f"a 1 2\n{line}\n")
    with pytest.raises(InputError, match="line 2: expected a word and 2 numbers"):
        load_vectors(str(tmp_path / "v.txt"))
