"""Whether a tiny random classifier of every Hugging Face family gets the library's own scores.

Usage: python benchmarks/transformer_families.py [FAMILY ...]   (all take about three minutes)
"""

import copy
import os
import pickle
import random
import string
import sys
import tempfile
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import textward
from measure import begin
from textward.models.pretrained import transformers_library
from textward.models.storage import save_model
from textward.models.transformer.probe import short_cause

os.environ["HF_HUB_OFFLINE"] = "1"
library = transformers_library()

# Single letters are still read where the library puts the family's own tokenizer class in place.
WORDS = ["<s>", "<pad>", "</s>", "<unk>", *string.ascii_letters, *"01234567"]
LIMIT = 96
MOST_WEIGHTS = 30_000_000
OUTCOMES = ("work", "work without gradients", "refused", "wrong", "could not be built tiny")

# A config takes those of these keys that it has.
SIZES = {
    32: "hidden_size d_model n_embd dim emb_dim embedding_size embed_dim word_embed_proj_dim "
    "intermediate_size ffn_dim d_ff d_inner dff n_inner hidden_dim encoder_ffn_dim decoder_ffn_dim "
    "moe_intermediate_size shared_expert_intermediate_size feed_forward_size pooler_hidden_size "
    "input_embedding_size output_embedding_size entity_emb_size d_latents out_hidden_size "
    "cross_attention_hidden_size",
    16: "head_dim d_kv d_head kv_channels attention_head_size v_head_dim kv_lora_rank q_lora_rank "
    "linear_key_head_dim linear_value_head_dim entity_vocab_size num_latents",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim attention_window sliding_window",
    4: "num_experts num_local_experts n_routed_experts",
    2: "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers depth "
    "num_decoder_layers num_attention_heads n_head n_heads num_heads num_key_value_heads "
    "encoder_attention_heads decoder_attention_heads num_experts_per_tok linear_num_key_heads "
    "linear_num_value_heads num_self_attention_heads num_cross_attention_heads",
    1: "n_group topk_group first_k_dense_replace",
}
TINY = {name: size for size, names in SIZES.items() for name in names.split()} | {
    "vocab_size": len(WORDS),
    "max_position_embeddings": LIMIT + 2,
    "initializer_range": 0.2,
    "init_std": 0.2,
}
TOKENS = {"bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}
# What a family needs besides, to be built at this size.
MAMBA = {"use_mamba_kernels": False, "attn_layer_period": 2, "attn_layer_offset": 1}
ROTARY = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 2, 4]}
EXTRA = {
    "axk1": {"head_dim": 8},
    "cohere_compass_text": {"rope_parameters": {"full_attention": ROTARY}},
    "deepseek_v3": {"head_dim": 8},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 8},
    "jamba": MAMBA,
    "layoutlmv3": {"coordinate_size": 4, "shape_size": 8},
    "lilt": {"hidden_size": 48},
    "mobilebert": {"intra_bottleneck_size": 16, "initializer_range": 0.1},
    "reformer": {
        "attn_layers": ["local", "lsh"],
        "axial_pos_embds_dim": [16, 16],
        "axial_pos_shape": [8, 16],
        "max_position_embeddings": 128,
        "hash_seed": 0,
    },
    "zamba": MAMBA | {"num_hidden_layers": 6, "attention_head_dim": 32, "mamba_dt_rank": 4},
    "zamba2": {
        "layers_block_type": ["mamba", "hybrid"],
        "chunk_size": 16,
        "use_mamba_kernels": False,
    },
}


def tiny_config(kind, extra):
    default = kind()
    values = {name: size for name, size in TINY.items() if name in vars(default)}
    values |= {kind.attribute_map.get(name, name): at for name, at in TOKENS.items()}
    if types := vars(default).get("layer_types"):  # one layer of each type
        values["layer_types"] = (list(dict.fromkeys(types)) * 2)[:2]
    for name in kind.sub_configs:
        if (part := getattr(default, name, None)) is not None:
            values[name] = tiny_config(type(part), extra.get(name, {}))
    return kind(**values | {name: it for name, it in extra.items() if name not in kind.sub_configs})


def tiny_tokenizer():
    core = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    core.post_processor = processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    special = dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), WORDS, strict=False))
    return library.PreTrainedTokenizerFast(tokenizer_object=core, model_max_length=LIMIT, **special)


def build(family, folder):
    config = tiny_config(library.CONFIG_MAPPING[family], EXTRA.get(family, {}))
    config.num_labels = 3
    kind = library.AutoModelForSequenceClassification
    with torch.device("meta"):
        weights = sum(it.numel() for it in kind.from_config(copy.deepcopy(config)).parameters())
    if weights > MOST_WEIGHTS:
        raise ValueError(f"it still has {weights:,} weights")
    torch.manual_seed(0)
    kind.from_config(config).save_pretrained(folder)
    tiny_tokenizer().save_pretrained(folder)


def awkward_texts():
    rng = random.Random(1)
    lengths = [0, 1, 1, 2, 3, 4, 5, 5, 7, 20, 21, 22, 61, 62, 63, 65, LIMIT - 3, LIMIT - 2, 200]
    texts = [" ".join(rng.choices(WORDS[4:], k=length)) for length in lengths]
    marked = ["b </s>", "b </s> c", "</s> </s>", "d <pad>", "<pad> d e", "<pad>", "<s> f ?"]
    return rng.sample([*texts, *marked], len(texts) + len(marked))


def library_scores(folder, texts):
    """Each text alone, by a network that has read no other. NaN where the library raises."""
    network = library.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer, scores = library.AutoTokenizer.from_pretrained(folder), []
    for text in texts:
        try:
            with torch.no_grad():
                inputs = tokenizer(text, truncation=True, return_tensors="pt")
                scores.append(copy.deepcopy(network)(**inputs).logits[0].numpy())
        except Exception:
            scores.append(np.full(3, np.nan))
    return np.array(scores)


def gradient_error(model):
    """How far the slope along the gradient is from a finite difference, as a share of it."""
    embedded = model.embed(["b c d e f g h", "i j k l m n"])
    vectors = embedded.vectors.detach().requires_grad_()

    def margin(at):
        logits = model.classify(embedded.holding(at))
        return (logits[:, 0] - logits[:, 1]).sum()

    (gradient,) = torch.autograd.grad(margin(vectors), vectors)
    errors = []
    for share in (1e-2, 1e-3, 1e-4):  # too long a step meets curvature, too short a one rounding
        step = share * vectors.detach().norm() * gradient / gradient.norm()
        measured = (margin(vectors + step) - margin(vectors - step)) / 2
        errors.append(abs(measured.item() / (gradient * step).sum().item() - 1))
    return min(errors)


def fault_of(model, folder):
    texts = awkward_texts()
    wanted = library_scores(folder, texts)
    allowed = 1e-3 * np.nanstd(wanted, 0).max() + 1e-5 * np.nanmax(np.abs(wanted))
    save_model(model, folder / "again")
    again = textward.load_model(folder / "again")
    ways = {
        "scores": model.scores(texts),
        "scores with gradients": model(texts).detach().numpy(),
        "scores after pickling": pickle.loads(pickle.dumps(model)).scores(texts[::-1])[::-1],
        "scores after saving": again.scores(texts),
    }
    for way, scores in ways.items():
        if not np.allclose(scores, wanted, rtol=0, atol=allowed, equal_nan=True):
            return f"its {way} are off by {np.nanmax(np.abs(scores - wanted)):.2g}"
    if again.configuration() != model.configuration():
        return "saving changes its configuration"
    if not model.gradient_obstacle() and not (error := gradient_error(model)) < 0.05:
        return f"its gradient is off by {error:.0%}"
    return None


def examine(family, folder):
    """The family's outcome, and a remark."""
    try:
        build(family, folder)
    except Exception as error:
        return "could not be built tiny", short_cause(error)
    try:
        model = textward.load_model(folder)
        fault = fault_of(model, folder)
    except textward.InputError as error:
        return "refused", str(error).replace(str(folder), "it")
    except Exception as error:
        fault = f"{type(error).__name__}: {short_cause(error)}"
    if fault:
        return "wrong", fault
    runner = model.runner
    remark = runner.batching + ("" if runner.gives_features else ", no features")
    if np.array_equal(*model.scores(["a b c d e f", "g h i j k l"])):
        remark += ", but its scores ignore the words"
    return "work" if runner.has_gradients else "work without gradients", remark


def main():
    begin()
    warnings.simplefilter("ignore")
    listed = library.models.auto.modeling_auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES
    families, outcomes = sys.argv[1:] or list(listed), defaultdict(list)
    for family in families:
        with tempfile.TemporaryDirectory() as folder:
            outcome, remark = examine(family, Path(folder))
        outcomes[outcome].append(family)
        print(f"  {family}: {outcome} ({remark})", flush=True)
    print(f"transformers {library.__version__}, {len(families)} families")
    for outcome in OUTCOMES:
        names = "" if outcome == "work" else " ".join(outcomes[outcome])
        print(f"{outcome}: {len(outcomes[outcome])} {names}".rstrip())
    sys.exit(bool(outcomes["wrong"]))


if __name__ == "__main__":
    main()
