"""The patch: its equations, what learns from what, and its noise."""

import json
import math

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from scipy.stats import kstest

import textward
from builders import fit_of, read_lines, small_spec
from networks import random_network, save_transformer
from textward import InputError, Threat
from textward.base.noise import branch, gumbel
from textward.defenses.base import Corpus
from textward.defenses.siena import SienaOptions, SienaPatching
from textward.models.wrappers.experts import Heads, combine

TEXTS = ["a dad bb", "bb", "c-d a , b"]
SMALL = {"heads": 3, "candidates": 2, "head_size": 8}
CNN = {"kind": "textcnn", "channels": 8, "embedding": 8}


def defense_on(base, **options):
    settings = SienaOptions(**SMALL | options)
    torch.manual_seed(0)
    model = SienaPatching.wrap(settings, base, Corpus([], np.zeros(0))).double()
    return SienaPatching(settings, model, Threat({"a": ["b"]}))


def test_equations_3_and_5_by_hand():
    """With τ = ln 3 and s = (2, 1): α = (9, 3) / 12."""
    votes, scales = torch.tensor([[4.0, 0.0], [1.0, 8.0]]), torch.tensor([2.0, 1.0])
    expected = [(0.75 * 2 * 4 + 0.25 * 1 * 1) / 2, (0.25 * 1 * 8) / 2]
    assert combine(votes, scales, math.log(3)).tolist() == pytest.approx(expected)
    assert combine(votes, scales, 1e3).tolist() == pytest.approx([4, 0])  # a large τ picks one head


def plain_opinions(model, features, weights):
    """Eq. 7 and 4, one head and one candidate at a time."""
    logits = [
        sum(w * model.heads.candidates[f"{j}-{t + 1}"](features) for t, w in enumerate(weights[j]))
        for j in range(len(weights))
    ]
    inputs = torch.cat([*(it.relu() for it in logits), features])
    return logits, model.gate.weight @ inputs + model.gate.bias


def plain_output(logits, scales, tau):
    total = sum(torch.exp(tau * s) for s in scales)
    return sum(
        torch.exp(tau * s) / total * s * y.relu() for s, y in zip(scales, logits, strict=True)
    ) / len(logits)


def test_a_prediction_follows_equations_3_to_5_with_the_chosen_heads():
    model = defense_on(random_network("textcnn"), tau_test=0.7).model
    model.heads.beta.data = torch.tensor([[1.0, 0], [0, 1], [0, 2]])
    keys = branch([1, 2, 3], 1)
    for text, key, got in zip(TEXTS, keys, model.classify(model.embed(TEXTS), keys), strict=True):
        features = model.base.features(model.base.embed([text]))[0]
        logits, scales = plain_opinions(model, features, [[1, 0], [0, 1], [0, 1]])
        noise = torch.from_numpy(gumbel(key, 3)[0])
        torch.testing.assert_close(got, plain_output(logits, scales + noise, 0.7))


def test_the_architecture_loss_is_equation_9_and_beta_gets_its_whole_gradient():
    defense = defense_on(random_network("textrnn"), gamma=0.3, tau_train=0.5)
    model, targets = defense.model, torch.tensor([0, 1, 1])
    model.heads.beta.data = torch.tensor([[0.3, 0], [0, 1], [-1, 0.5]]).double()
    plain = 0
    for text, target, key in zip(TEXTS, targets, branch([7], 3)[0], strict=True):
        embedded = model.embed([text]).watched()
        logits, scales = plain_opinions(
            model, model.features(embedded)[0], model.heads.beta.softmax(1)
        )
        output = plain_output(logits, scales + torch.from_numpy(gumbel(key[None], 3)[0]), 0.5)
        losses = [-it.log_softmax(0)[target] for it in logits]
        slopes = [
            torch.autograd.grad(it, embedded.vectors, create_graph=True)[0].flatten()
            for it in losses
        ]
        pairs = [(slopes[i], slopes[j]) for i, j in ((0, 1), (0, 2), (1, 2))]
        experts = sum(a @ b / (a.norm() * b.norm()) - (a - b).square().sum() for a, b in pairs)
        plain = plain + (-output.log_softmax(0)[target] + 0.3 * experts) / 3
    loss = defense.architecture_loss(TEXTS, targets, 7)
    torch.testing.assert_close(loss, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(it, model.heads.beta)[0] for it in (loss, plain))
    )


def test_the_authors_preset_has_their_heads_their_gate_and_their_training():
    model = defense_on(random_network("textcnn"), preset="authors", tau_test=0.7).model
    model.heads.beta.data = torch.tensor([[1.0, 0], [0, 1], [0, 2]])
    keys, features = branch([1], 1), model.base.features(model.base.embed(TEXTS[:1]))[0]
    logits = [model.heads.candidates[it](features) for it in ("0-0", "1-1", "2-1")]
    scales = model.gate(torch.cat([*logits, features]))
    weights = scales * (0.7 * (scales + torch.from_numpy(gumbel(keys[0], 3)[0]))).softmax(0)
    plain = sum(weight * it for weight, it in zip(weights, logits, strict=True)) / 3
    torch.testing.assert_close(model.classify(model.embed(TEXTS[:1]), keys)[0], plain)
    assert model.settings.head_size == len(features) and not model.gate.weight.requires_grad
    fit = fit_of(
        model=CNN,
        defenses=[{"kind": "siena", "preset": "authors", "steps": 3}],
        search={"max_queries": 0},
    )
    gate = fit.model.gate.weight.clone()
    list(fit.validations())
    assert fit.recipe.training.learning_rate == 3e-5
    assert torch.equal(fit.finish()[0].gate.weight, gate)


def test_a_decided_blend_equals_the_chosen_heads():
    heads, features = Heads(4, 5, 2, [[1, 2, 3]] * 2), torch.randn(6, 4)
    heads.beta.data = torch.tensor([[0.0, 50, 0], [0, 0, 50]])
    assert heads.chosen() == [2, 3]
    torch.testing.assert_close(heads(features, blend=True), heads(features))


def test_the_noise_is_standard_gumbel_and_independent():
    noise = gumbel(branch([0], 4000)[0], 2)
    assert kstest(noise.ravel(), "gumbel_r").pvalue > 0.01
    assert (
        abs(np.corrcoef(noise.T)[0, 1]) < 0.05
        and abs(np.corrcoef(noise[1:, 0], noise[:-1, 1])[0, 1]) < 0.05
    )


def test_each_part_learns_from_its_own_loss_and_rows_and_the_base_from_none(monkeypatch):
    fit = fit_of(model=CNN, defenses=[{"kind": "siena", **SMALL, "beta_every": 2, "steps": 10}])
    trainer, defense, base = fit.trainer, fit.trainer.defense, fit.model.base.fingerprint()
    changes, rows, apply = [], {"main": set(), "beta": set()}, trainer._apply

    def recording(update):
        before = trainer.snapshot()
        value = apply(update)
        changed = {
            name for name, it in trainer.snapshot().items() if not torch.equal(it, before[name])
        }
        changes.append({name.rsplit(".", 3)[0] if "cand" in name else name for name in changed})
        return value

    def watch(name, part, texts_of):
        work = getattr(defense, name)
        monkeypatch.setattr(
            defense, name, lambda *it: rows[part].update(texts_of(it[0])) or work(*it)
        )

    monkeypatch.setattr(trainer, "_apply", recording)
    watch("loss", "main", lambda batch: batch.texts)
    watch("architecture_loss", "beta", list)
    list(fit.validations())
    main, beta = {"heads.candidates", "gate.weight", "gate.bias"}, {"heads.beta"}
    assert changes == [main, beta, main] * 4 + [main, main]  # the last steps settle the choice
    splits = fit.study.splits
    assert rows["beta"] and not rows["beta"] & (rows["main"] | {*splits.validation.texts})
    assert rows["beta"] | rows["main"] <= {*splits.train.texts}
    assert fit.finish()[0].base.fingerprint() == base


def test_training_reads_stored_features_but_for_beta(monkeypatch):
    fit = fit_of(model=CNN, defenses=[{"kind": "siena", **SMALL, "multi_expert": False}])
    texts = fit.study.splits.train.texts
    np.testing.assert_allclose(
        fit.model.feature_rows(texts), fit.model.base.feature_rows(texts), atol=1e-6
    )
    monkeypatch.setattr(fit.model.base, "encode", None)
    assert [fit.trainer.take_step() for _ in range(3)] and fit.model.heads.beta is None


@pytest.fixture(scope="module")
def patched(trained, tmp_path_factory):
    out = tmp_path_factory.mktemp("patched")
    textward.patch(trained, "sample", out, track=False, **SMALL | {"head_size": 32})
    return out / "model"


def test_the_saved_patch_holds_its_base_and_only_the_chosen_heads(patched, trained):
    model = textward.load_model(patched)
    assert model.base.fingerprint() == textward.load_model(trained).fingerprint()
    stored = {
        name.split(".")[2] for name in load_file(patched / "model.safetensors") if "cand" in name
    }
    assert stored == {f"{head}-{depth}" for head, (depth,) in enumerate(model.settings.depths)}
    data = textward.load_data("sample")
    accuracies = [
        np.mean(np.array(it.predict(data.texts)) == data.labels)
        for it in (model.base, textward.load_model(patched, seed=0))
    ]
    assert accuracies[1] > accuracies[0] - 0.05 > 0.75
    folder = patched.parent / "diagnostics"
    heads = json.loads((folder / "heads.json").read_text())
    assert sum(heads["usage"]) == pytest.approx(1) and heads["depths"] == model.heads.chosen()
    assert {path.stem for path in folder.glob("*.png")} == {
        "gradient_divergence",
        "head_logits",
        "head_usage",
    }


def test_its_spec_repeats_the_patch(patched, tmp_path):
    again = textward.train(patched.parent / "reproduce.yaml", tmp_path, track=False).model
    assert again.fingerprint() == textward.load_model(patched).fingerprint()


def test_noise_is_fresh_by_default_and_with_a_seed_repeats_in_any_batch(patched):
    def scores(texts, **options):
        return textward.load_model(patched, **options).scores(texts)

    assert not np.allclose(scores(["good"]), scores(["good"]))
    alone, batch = scores(["good"], seed=3), scores(["a longer one", "good", "good"], seed=3)
    np.testing.assert_allclose(batch[1], alone[0], atol=1e-4)
    for other in (batch[2], scores(["good"], seed=4)[0], scores(["good"], seed=3, tau_test=5.0)[0]):
        assert not np.allclose(other, alone[0], atol=1e-4)


@pytest.mark.parametrize("kind", ["textrnn", "roberta"])
def test_patch_predict_and_audit_from_the_command_line(kind, cli, tmp_path):
    if kind == "textrnn":
        textward.train(
            small_spec(model=CNN | {"kind": kind}, search={"max_queries": 0}), tmp_path, track=False
        )
    else:
        save_transformer(kind, tmp_path / "model")
    shared = ("--data", "sample", "--out")
    done = cli(
        "patch",
        tmp_path / "model",
        *shared,
        tmp_path / "p",
        "--steps",
        10,
        "--beta-every",
        4,
        "--no-track",
    )
    assert done.returncode == 0, done.stderr
    model = tmp_path / "p" / "model"
    for name in "ab":
        assert (
            cli("predict", model, *shared, tmp_path / f"{name}.jsonl", "--seed", 1).returncode == 0
        )
    assert read_lines(tmp_path / "a.jsonl") == read_lines(tmp_path / "b.jsonl")
    threat = ("--threat", "keyboard_one", "--delta", 1, "--limit", 6, "--max-queries", 60)
    done = cli("audit", model, *shared, tmp_path / "audit", *threat, "--no-track")
    assert done.returncode == 0 and "as published" in done.stdout, done.stderr


def test_without_the_stochastic_module_the_patch_is_deterministic_and_can_be_certified(
    trained, tmp_path
):
    model = textward.patch(
        trained, "sample", tmp_path, steps=60, stochastic=False, track=False, **SMALL
    ).model
    heads = model.head_logits(model.embed(["good film"]))
    np.testing.assert_allclose(model.scores(["good film"]), (sum(heads) / 3).detach(), atol=1e-4)
    result = textward.audit(tmp_path / "model", "sample", "keyboard_one", 1, limit=20, track=False)
    assert not result.random and result.verdicts["unknown"] == 0 < result.verdicts["certified"]
    assert not {"exact", "ibp"} & result.methods.keys()


def test_what_cannot_be_patched(patched, trained, tmp_path):
    with pytest.raises(InputError, match="Name the folder 'base'"):
        textward.patch(patched, "sample", tmp_path)
    with pytest.raises(InputError, match="has no τ"):
        textward.load_model(trained, tau_test=1.0)
    with pytest.raises(InputError, match="share one base model"):
        fit_of(model={"channels": {"choice": [2, 3]}}, defenses=["siena"])
