"""Families of Hugging Face classifiers that differ from BERT, each against the library itself."""

import copy
import json
import pickle
import shutil
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

import textward
from builders import audit_with
from networks import TOKENS, random_network, save_family, save_transformer, word_tokenizer
from textward import Dataset, InputError, Threat
from textward.attacks.gradients import gradients_of
from textward.defenses.base import Corpus
from textward.defenses.embedding_adversarial import PerturbationOptions
from textward.defenses.registry import defense_named
from textward.models.pretrained import transformers_library
from textward.models.storage import save_model
from textward.models.transformer.model import Transformer, TransformerSettings
from textward.models.wrappers.ensemble import Ensemble, EnsembleSettings
from textward.models.wrappers.siena import StoredFeatures
from textward.spec.schema import TrainingSpec
from textward.training.trainer import Trainer

SIZES = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
LAYER = SIZES | {"initializer_range": 0.4}
DECODER = LAYER | {"num_key_value_heads": 2, "head_dim": 4}
BART = {"d_model": 8, "id2label": {0: "no", 1: "yes"}, "init_std": 0.4, "scale_embedding": True} | {
    f"{side}_{name}": size
    for side in ("encoder", "decoder")
    for name, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 8))
}
T5 = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "decoder_start_token_id": 0}
REFORMER = {
    "hidden_size": 8,
    "attn_layers": ["lsh"],
    "axial_pos_embds": False,
    "lsh_attn_chunk_length": 8,
    "initializer_range": 0.4,
}
BARE = {"template": "$A", "pad_token": None}
TYPED = {"template": "$A [END]:1", "model_input_names": ["input_ids", "token_type_ids"]}
# The family, its config, and the options of its tokenizer.
MODELS = {
    "leaky padding": ("nystromformer", LAYER | {"conv_kernel_size": 3}, {}),
    "a tiny leak": ("convbert", SIZES | {"embedding_size": 8, "initializer_range": 0.005}, {}),
    "token types": ("bert", LAYER, TYPED),
    "last token": ("xlnet", {"d_model": 8, "n_layer": 1, "n_head": 2, "d_inner": 8}, TYPED),
    "no pad token": (
        "llama",
        DECODER | {"pad_token_id": None, "max_position_embeddings": 16},
        BARE,
    ),
    "pad is eos": ("llama", DECODER | {"pad_token_id": 1}, BARE),
    "bart": ("bart", BART, {}),
    "t5": ("t5", T5, {"template": "$A [END]"}),
    "inner padding": ("longformer", LAYER | {"attention_window": 6}, {}),
    "changes itself": ("big_bird", LAYER | {"block_size": 2, "num_random_blocks": 1}, {}),
    "fails when short": (
        "funnel",
        {"d_model": 8, "n_head": 2, "d_head": 4, "d_inner": 8, "block_sizes": [1, 1, 1]},
        {},
    ),
    "composite config": (
        "gemma3",
        {"text_config": DECODER, "vision_config": SIZES | {"image_size": 16, "patch_size": 1}},
        {},
    ),
    "no gradients": ("ibert", LAYER, {}),
}
TEXTS = ["ba de fi go ku", "do [END] ga", "", "ki " * 50, "fu [END]", "bo", "ke [PAD]", "be da fa"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    @cache
    def folder(name):
        family, config, options = MODELS[name]
        place = tmp_path_factory.mktemp(family)
        return save_family(family, place, config, word_tokenizer(**options))

    return folder


def in_library(folder):
    library = transformers_library()
    network = library.AutoModelForSequenceClassification.from_pretrained(folder)
    return network, library.AutoTokenizer.from_pretrained(folder)


def plain_scores(network, tokenizer, texts):
    """Each text alone, by a network that has read no other. NaN where the library raises."""
    scores = np.full((len(texts), 2), np.nan)
    for row, text in enumerate(texts):
        inputs = tokenizer(text, truncation=True, return_tensors="pt")
        try:
            scores[row] = copy.deepcopy(network)(**inputs).logits[0].detach().numpy()
        except (RuntimeError, IndexError, ValueError):
            continue
    return scores


@pytest.mark.parametrize("name", MODELS)
def test_any_batch_gets_the_librarys_scores_for_each_text_alone(name, saved):
    state = torch.get_rng_state()
    model = pickle.loads(pickle.dumps(textward.load_model(saved(name))))
    assert torch.equal(state, torch.get_rng_state())
    theirs = in_library(saved(name))

    @settings(max_examples=3, derandomize=True, deadline=None)
    @example(TEXTS)
    @given(st.lists(st.lists(st.sampled_from(TOKENS), min_size=1).map(" ".join), max_size=4))
    def check(texts):
        np.testing.assert_allclose(model.scores(texts), plain_scores(*theirs, texts), atol=2e-5)

    check()
    texts = list(filter(None, TEXTS))
    np.testing.assert_allclose(model(texts).detach(), model.scores(texts), atol=2e-5)


def test_texts_with_the_same_tokens_keep_their_places(saved):
    folder, texts = saved("token types"), ["ba de", "fi", " ba  de ", "de ba", "fi "]
    expected = plain_scores(*in_library(folder), texts)
    np.testing.assert_allclose(textward.load_model(folder).scores(texts), expected, atol=2e-5)


def test_texts_are_padded_only_where_that_is_safe(saved):
    names = ("token types", "no pad token", "bart", "a tiny leak")
    ways = [textward.load_model(saved(name)).runner.batching for name in names]
    assert ways == ["padded", "padded", "padded", "equal lengths"]


def test_a_text_that_the_library_fails_on_is_never_robust(saved):
    model = textward.load_model(saved("fails when short"))
    assert model.predict(["ba", "ba de fi go ku"])[0] is None
    assert not gradients_of(model, ["ba"], np.array([0]))[0].values.any()
    # Without its spaces the text is one token, which the library cannot read.
    text = "ba de fi go"
    data, threat = Dataset.of([text], model.predict([text])), Threat({" ": ["-"]}, 3)
    assert audit_with(model, data, threat).rows[0].verdict != "certified"
    assert textward.load_model(saved("no pad token")).predict([""]) == [None]


@pytest.mark.parametrize("name", ["bart", "t5", "last token", "inner padding", "composite config"])
def test_gradients_equal_those_on_the_librarys_embedding_table(name, saved):
    model, (network, tokenizer) = textward.load_model(saved(name)), in_library(saved(name))
    logits = network(**tokenizer(TEXTS[0], return_tensors="pt")).logits[0]
    (table,) = torch.autograd.grad(logits[0] - logits[1], network.get_input_embeddings().weight)
    slopes = gradients_of(model, [TEXTS[0], "ga ga ke ko bi bu"], np.array([0, 1]))[0]
    places = slopes.positions(0, len(TEXTS[0]))
    wanted = table[[slopes.layout.ids[at] for at in places]].numpy()
    assert model.gradient_obstacle() is None and len(places) == 5 and wanted.any()
    np.testing.assert_allclose(slopes.values[places], wanted, atol=1e-4 * np.abs(wanted).max())


def test_without_gradients_hotflip_declines_and_greedy_goes_on(saved):
    model = textward.load_model(saved("no gradients"))
    texts, threat = [TEXTS[0] + " ba" * 30], Threat({"a": ["e"]}, 1)
    data = Dataset.of(texts, model.predict(texts))
    with pytest.raises(InputError, match="needs gradients, and this ibert model gives none"):
        audit_with(model, data, threat, "hotflip")
    assert audit_with(model, data, threat, "greedy").accuracy.clean == 1
    assert audit_with(model, data, threat).rows[0].verdict in ("certified", "broken")


def trainer_of(kind, model, texts, companion=None, features=None):
    defense, corpus = defense_named(kind), Corpus(texts, np.arange(len(texts)) % 2, 0, features)
    options = defense.schema()
    wrapped = defense.wrap(options, model, corpus)
    training = TrainingSpec(steps=20, batch_size=len(texts), learning_rate=0.02)
    return Trainer(defense(options, wrapped, Threat({"a": ["e"]}, 1)), corpus, training, companion)


def test_defenses_that_need_gradients_decline_a_model_without_them(saved):
    model = textward.load_model(saved("no gradients"))
    for kind in ("adversarial", "embedding_adversarial", "mixup", "siena"):
        with pytest.raises(InputError, match=f"'{kind}' does not apply: it needs gradients"):
            trainer_of(kind, model, TEXTS)
    with pytest.raises(InputError, match="'embedding_adversarial' does not apply"):
        trainer_of("none", model, TEXTS, PerturbationOptions())


@pytest.mark.parametrize(
    ("name", "kind"),
    [("bart", "mixup"), ("no pad token", "none"), ("no gradients", "none"), ("t5", "ensemble")],
)
def test_training_lowers_the_loss(name, kind, saved):
    texts, targets = ["ba de", "fi go ku [END]", "ba", "fi"], torch.tensor([0, 1, 0, 1])
    trainer = trainer_of(kind, textward.load_model(saved(name)), texts)
    before = torch.nn.functional.cross_entropy(trainer.defense.model(texts), targets)
    for _ in range(4):
        trainer.take_step()
    assert torch.nn.functional.cross_entropy(trainer.defense.model(texts), targets) < before


def test_training_on_a_text_that_the_library_fails_on(saved):
    model = textward.load_model(saved("fails when short"))
    with pytest.raises(InputError, match=r"funnel\) fails on a training text"):
        trainer_of("none", model, TEXTS).take_step()
    model = textward.load_model(saved("no pad token"))
    features = StoredFeatures(TEXTS, model.feature_rows(TEXTS))
    patch = trainer_of("siena", model, TEXTS, features=features)
    patch.take_step()
    assert np.isfinite(patch.defense.model.scores(TEXTS[:2])).all()


def test_logits_that_are_changed_after_the_last_layer(saved):
    network, tokenizer = in_library(saved("token types"))

    def cap(module, inputs, output):  # it acts on no logit of the untrained model
        output.logits = output.logits.clamp(-20, 20)

    network.register_forward_hook(cap)
    model = Transformer(TransformerSettings(pretrained="capped"), network, tokenizer)
    network.classifier.weight.data *= 100
    plain = plain_scores(network, tokenizer, TEXTS)
    assert np.abs(plain).max() == 20 and model.gradient_obstacle() is None
    np.testing.assert_allclose(model.scores(TEXTS), plain, atol=1e-3)
    with pytest.raises(InputError, match=r"capped \(model type bert\) .* no features"):
        trainer_of("siena", model, TEXTS)


@pytest.mark.parametrize(
    ("family", "config", "cause"),
    [("reformer", REFORMER, "other scores each time"), ("xmod", LAYER, "fails on every text")],
)
def test_a_model_is_refused_by_name(family, config, cause, tmp_path):
    with pytest.raises(InputError, match=rf"{tmp_path.name} \(model type {family}\) .*{cause}"):
        textward.load_model(save_family(family, tmp_path, config))


def test_the_configuration_holds_what_decides_the_scores_and_nothing_else(saved, tmp_path):
    start = save_transformer("roberta", tmp_path / "start")
    for folder in (saved("composite config"), start):
        model = textward.load_model(folder)
        first = model.configuration()
        model.scores(TEXTS)
        save_model(model, tmp_path / f"saved-{folder.name}")
        again = textward.load_model(tmp_path / f"saved-{folder.name}")
        assert first == again.configuration() == json.loads(json.dumps(model.configuration()))
        assert str(folder) not in json.dumps(first)
    changes = [
        ("config.json", lambda it: it.update(hidden_act="relu")),
        ("config.json", lambda it: it.update(num_attention_heads=4)),
        ("tokenizer.json", lambda it: it["model"]["merges"].pop()),
        ("tokenizer_config.json", lambda it: it.update(truncation_side="left")),
    ]
    for number, (name, change) in enumerate(changes):
        file = shutil.copytree(start, tmp_path / str(number)) / name
        change(values := json.loads(file.read_bytes()))
        file.write_text(json.dumps(values))
        assert textward.load_model(file.parent).configuration() != first


def test_a_wrappers_configuration_holds_its_own_settings_and_its_bases():
    def configuration(members=2, **options):
        base = random_network("textcnn", level="word", **options)
        return Ensemble(EnsembleSettings(members=members), base).configuration()

    assert configuration(embedding="here.txt") == configuration(embedding="there.txt")
    assert configuration(members=3) != configuration() != configuration(max_length=7)


@pytest.mark.parametrize(
    "damage",
    [lambda it: it[: len(it) // 2], lambda it: b"", lambda it: it[::-1], lambda it: b"[1]"],
    ids=["cut", "empty", "garbled", "a list"],
)
def test_a_damaged_file_is_named(damage, saved, tmp_path):
    network, tokenizer = in_library(saved("token types"))
    network.save_pretrained(tmp_path / "shards", max_shard_size="10KB")
    tokenizer.save_pretrained(tmp_path / "shards")
    whole = shutil.copytree(saved("token types"), tmp_path / "whole")
    files = [*(tmp_path / "shards").iterdir(), whole / "model.safetensors"]
    assert len(files) >= 7 and textward.load_model(tmp_path / "shards").predict(["ba"]) != [None]
    for file in files:
        content = file.read_bytes()
        file.write_bytes(damage(content))
        with pytest.raises(InputError, match=file.name):
            textward.load_model(file.parent)
        file.write_bytes(content)


def test_a_config_that_does_not_fit_the_weights_is_named(saved, tmp_path):
    file = shutil.copytree(saved("token types"), tmp_path / "m") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"intermediate_size": 9}))
    with pytest.raises(InputError, match=r"another shape in config\.json than in model\.safet"):
        textward.load_model(file.parent)


def test_a_config_cannot_choose_the_code_of_the_attention(saved, tmp_path):
    file = shutil.copytree(saved("token types"), tmp_path / "m") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | {"attn_implementation": "theirs"}))
    scores = [textward.load_model(it).scores(TEXTS) for it in (file.parent, saved("token types"))]
    np.testing.assert_array_equal(*scores)
