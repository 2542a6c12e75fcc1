"""Sigmoid outputs, pairs, slow tokenizers and adapters score as the library scores them."""

import numpy as np
import peft
import pytest
import torch

import textward
from networks import save_transformer
from textward import Dataset, InputError, Threat
from textward.models.devices import seeded
from textward.models.pretrained import transformers_library
from textward.models.storage import save_model

TEXTS = ["a good film", "dull", "the acting was fine , but the plot was not"]


def library_logits(network, folder, *columns):
    tokenizer = transformers_library().AutoTokenizer.from_pretrained(folder)
    rows = (tokenizer(*it, return_tensors="pt") for it in zip(*columns, strict=True))
    with torch.no_grad():
        return np.concatenate([network.eval()(**it).logits.numpy() for it in rows])


def network_in(folder):
    return transformers_library().AutoModelForSequenceClassification.from_pretrained(folder)


def test_one_output_is_a_sigmoid(tmp_path):
    folder = save_transformer("bert", tmp_path / "m", labels=["spam"])
    model = textward.load_model(folder)
    expected = 1 / (1 + np.exp(-library_logits(network_in(folder), folder, TEXTS)[:, 0]))
    assert model.labels == ("not spam", "spam")
    assert model.probabilities(model.scores(TEXTS))[:, 1] == pytest.approx(expected, abs=1e-5)
    save_model(model, tmp_path / "again")
    assert textward.load_model(tmp_path / "again").identity() == model.identity()


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_a_pair_is_tokenised_as_one(family, tmp_path):
    folder = save_transformer(family, tmp_path)
    data = Dataset.of(TEXTS[:2], None, pairs=["was it ?", "no"])
    expected = library_logits(network_in(folder), folder, TEXTS[:2], ["was it ?", "no"])
    assert textward.load_model(folder).scores(data.texts) == pytest.approx(expected, abs=1e-4)


def test_a_lora_adapter_is_merged(tmp_path):
    base = save_transformer("bert", tmp_path / "base")
    config = peft.LoraConfig(task_type="SEQ_CLS", r=2, init_lora_weights=False)
    with seeded(0):
        adapted = peft.get_peft_model(network_in(base), config)
    adapted.save_pretrained(tmp_path / "adapter")
    expected = library_logits(adapted, base, TEXTS)
    model = textward.load_model(tmp_path / "adapter")
    assert model.scores(TEXTS) == pytest.approx(expected, abs=1e-4)
    assert textward.load_model(base).scores(TEXTS) != pytest.approx(expected, abs=1e-2)


def test_a_slow_tokenizer_is_audited_without_gradients(tmp_path):
    library = transformers_library()
    sizes = {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2}
    config = library.T5Config(vocab_size=384, decoder_start_token_id=0, **sizes)
    with seeded(0):
        library.T5ForSequenceClassification(config).save_pretrained(tmp_path)
    library.ByT5Tokenizer(model_max_length=64).save_pretrained(tmp_path)
    model = textward.load_model(tmp_path)
    assert not model.tokenizer.is_fast
    expected = library_logits(network_in(tmp_path), tmp_path, TEXTS)
    assert model.scores(TEXTS) == pytest.approx(expected, abs=1e-4)
    data, threat = Dataset.of(TEXTS, model.predict(TEXTS)), Threat("keyboard_one", 1)
    assert not textward.audit(model, data, threat, track=False).verdicts["unknown"]
    with pytest.raises(InputError, match="no offsets"):
        textward.audit(model, data, threat, methods=["hotflip"], track=False)
