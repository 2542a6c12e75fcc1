"""Tiny real networks of every kind."""

from string import ascii_lowercase

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from builders import LABELS, toy_function, toy_model
from textward import load_data
from textward.models.devices import seeded
from textward.models.kinds import SYMBOLIC
from textward.models.pretrained import transformers_library
from textward.models.wrappers.base import Wrapper

FAMILIES = ("bert", "roberta", "distilbert", "gpt2")
VOCABULARY = ["a", "bb", "c-d", "dad", "b", ".", ","]


def random_network(kind, seed=0, symbols=VOCABULARY, classes=2, **settings):
    cls = SYMBOLIC[kind]
    model = cls(
        cls.schema(**{"embedding": 3, "channels": 4, **settings}), "ABCD"[:classes], symbols, 3
    )
    rng = np.random.default_rng(seed)
    for tensor in model.parameters():
        tensor.data = torch.tensor(rng.normal(size=tuple(tensor.shape)), dtype=torch.float32)
    return model


def _tokenizer(family, library):
    texts = load_data("sample").texts
    if family in ("roberta", "gpt2"):
        blank = library.RobertaTokenizer() if family == "roberta" else library.GPT2Tokenizer()
        return blank.train_new_from_iterator(texts, 600, show_progress=False)
    words = sorted({word for text in texts for word in text.lower().split() if word.isalpha()})
    letters = [*ascii_lowercase, *ascii_lowercase.upper(), *".,!?'é"]
    tokens = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *letters,
        *(f"##{it}" for it in letters),
    ]
    vocabulary = {
        token: at for at, token in enumerate(dict.fromkeys([*tokens, *words[::2], "##ly"]))
    }
    return library.BertTokenizer(vocab=vocabulary, do_lower_case=family == "distilbert")


def save_transformer(family, folder, head=True, labels=LABELS, size=16):
    """It reads about 40 tokens. Large random weights make it easy to fool."""
    library = transformers_library()
    tokenizer = _tokenizer(family, library)
    sizes = {"hidden_size": size, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = library.AutoConfig.for_model(
        family,
        **sizes,
        **{"hidden_dim" if family == "distilbert" else "intermediate_size": size},
        vocab_size=len(tokenizer),
        max_position_embeddings=42 if family == "roberta" else 40,
        pad_token_id=tokenizer.pad_token_id,
        initializer_range=1.2 / size**0.5,
        id2label=dict(enumerate(labels)),
    )
    with seeded(1):
        kind = library.AutoModelForSequenceClassification if head else library.AutoModel
        kind.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


TOKENS = ["[PAD]", "[END]", "[START]", "[UNK]", *(a + b for a in "bdfgk" for b in "aeiou")]


def word_tokenizer(template="[START] $A [END]", **options):
    """Each of `TOKENS` is one token, and it reads 40."""
    core = Tokenizer(models.WordLevel({it: at for at, it in enumerate(TOKENS)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    added = [("[START]", 2), ("[END]", 1)]
    core.post_processor = processors.TemplateProcessing(template, special_tokens=added)
    named = {"pad_token": "[PAD]", "eos_token": "[END]", "unk_token": "[UNK]"}
    return transformers_library().PreTrainedTokenizerFast(
        tokenizer_object=core, **named | {"model_max_length": 40} | options
    )


def save_family(family, folder, settings, tokenizer=None):
    """A classifier of any family, over the words of `TOKENS`."""
    library = transformers_library()
    shared = {"vocab_size": len(TOKENS), "pad_token_id": 0, "eos_token_id": 1, "bos_token_id": 2}
    if "text_config" in settings:
        shared, settings = {}, settings | {"text_config": shared | settings["text_config"]}
    config = library.AutoConfig.for_model(family, **shared | settings)
    with seeded(2):
        library.AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    (tokenizer or word_tokenizer()).save_pretrained(folder)
    return folder


def balanced(model, texts):
    """Shift the last bias, so that the texts lie on both sides of the boundary."""
    scores = model.scores(texts)
    gaps = np.sort(scores[:, 1] - scores[:, 0])
    if model.last_layer().bias is not None:
        model.last_layer().bias.data[0] += gaps[len(gaps) // 2 - 1 : len(gaps) // 2 + 1].mean()
    return model


class Noisy(Wrapper):
    """The toy, with Gaussian noise on the margin."""

    kind, random = "noisy", True

    def __init__(self, spread):
        base = toy_model()
        super().__init__(base.settings, base)
        self.spread = spread

    def states(self, texts, rough=False):
        return np.array(toy_function(texts), float)

    def draw(self, states, keys):
        noise = [np.random.default_rng(key).normal(size=2) for key in keys.ravel()]
        return states[:, None] + self.spread * np.reshape(noise, (*keys.shape, 2))


def save_masked_model(folder, favourites):
    """Whatever the text, it proposes the `favourites` first, in their order."""
    library = transformers_library()
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "fine", "##ly", *favourites]
    vocabulary = {token: at for at, token in enumerate(dict.fromkeys(tokens))}
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = library.BertConfig(vocab_size=len(vocabulary), intermediate_size=4, **sizes)
    with seeded(0):
        network = library.BertForMaskedLM(config)
    for rank, token in enumerate(reversed(favourites), 1):
        network.cls.predictions.bias.data[vocabulary[token]] = 5.0 * rank
    network.save_pretrained(folder)
    library.BertTokenizer(vocab=vocabulary).save_pretrained(folder)
    return folder
