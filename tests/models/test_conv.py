import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from builders import random_model, worlds
from textward import InputError, load_model
from textward.models.storage import save_model
from twins import doubled, plain_logits

HEADS = ((), (3,), (4, 3))


@given(worlds(hidden=HEADS))
def test_table_look_ups_equal_conv1d(world):
    model, texts = world.model, world.texts
    plain = torch.stack([plain_logits(doubled(model), text) for text in texts]).detach()
    np.testing.assert_allclose(model.scores(texts), plain, atol=1e-10)
    np.testing.assert_allclose(model.scores_in_torch(model.encode(texts)), plain, atol=1e-10)


@given(worlds(hidden=HEADS))
def test_gradients_equal_autograd_through_conv1d(world):
    model = doubled(world.model)
    fast = model(world.texts)
    plain = torch.stack([plain_logits(model, text) for text in world.texts])
    gradients = (torch.autograd.grad(it.sin().sum(), model.parameters()) for it in (fast, plain))
    torch.testing.assert_close(*gradients)


@given(st.one_of(worlds(hidden=HEADS), worlds(lengths=True)), st.randoms(use_true_random=False))
def test_pooling_in_pairs_equals_pooling_apart(world, rng):
    model, half = doubled(world.model), len(world.texts)
    texts = [*world.texts, *(world.threat.space(text).sample(rng) for text in world.texts)]
    encoded = model.encode(texts)
    ids, starts = np.split(encoded.ids, [encoded.starts[half]]), encoded.starts
    clean, edited = (ids[0], starts[: half + 1]), (ids[1], starts[half:] - starts[half])
    both = model.paired_logits(model.tables(encoded.symbols), clean, edited), model(texts)
    torch.testing.assert_close(*both)
    if (model.kernel % 1).any():  # whole numbers sit on the ReLU's corner
        gradients = (torch.autograd.grad(it.sin().sum(), model.parameters()) for it in both)
        torch.testing.assert_close(*gradients)


def test_scores_do_not_depend_on_the_batch_by_one_bit():
    model = random_model(list("abc"), 0, channels=37, hidden=(21,))
    texts = ["", "a", "abcabc", "c" * 400, "жa\0\ud800", *("ab" * n for n in range(20))]
    alone = np.concatenate([model.scores([text]) for text in texts])
    assert np.array_equal(model.scores(texts), alone)
    assert np.isfinite(alone).all()


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_scores_on_a_gpu_equal_those_on_the_cpu():
    model, texts = random_model(list("abc"), 0, hidden=(5,)), ["", "abc", "cab" * 200]
    expected = model.scores(texts)
    model.place("cuda")
    np.testing.assert_allclose(model.scores(texts), expected, atol=1e-10)


@pytest.fixture
def saved(tmp_path):
    model = random_model(["a", "é", "\n", "\ud800"], 1, classes=3, hidden=(4,), width=4)
    save_model(model, tmp_path / "model")
    return model, tmp_path / "model"


def test_a_saved_model_comes_back_the_same(saved):
    model, folder = saved
    loaded, texts = load_model(folder), ["aé\n\ud800?"]
    assert sorted(path.name for path in folder.parent.rglob("*")) == [
        "checksums.json",
        "config.json",
        "model",
        "model.safetensors",
        "vocabulary.json",
    ]
    assert np.array_equal(loaded.scores(texts), model.scores(texts))
    assert loaded.fingerprint() == model.fingerprint()
    loaded.bias.data[0] += 1e-3
    assert loaded.fingerprint() != model.fingerprint()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", "junk", "damaged"),
        ("vocabulary.json", '["a"]', "damaged"),
        ("config.json", "{", "config.json is damaged"),
        ("config.json", json.dumps({"format": 2}), "Upgrade textward"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(saved, name, content, message):
    (saved[1] / name).write_text(content)
    with pytest.raises(InputError, match=message):
        load_model(saved[1])


def test_the_folder_above_a_model_points_to_it(saved):
    with pytest.raises(InputError, match=r"Did you mean .*model\?"):
        load_model(saved[1].parent)
