"""Any Hugging Face sequence classifier."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from threading import Lock, get_ident
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from torch import Tensor, nn

from textward.base.arrays import Floats
from textward.base.files import fingerprint
from textward.models.batching import in_groups, length_groups
from textward.models.conv_kernels import as_array
from textward.models.first_token import first_token_only
from textward.models.network import Embedded, Layout, Lexicon, Network, pad_rows
from textward.spec.schema import Count, ModelSettings, Natural
from textward.threats.words import is_word

_SURROGATE = re.compile("[\ud800-\udfff]")
_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
_PADDING_SHARE = {"cpu": 0.1, "cuda": 1.0}
_TOKENIZING = Lock()  # a call changes the tokenizer's settings
_UNLIMITED = 1_000_000  # a tokenizer with no limit gives a far larger number


class TransformerSettings(ModelSettings):
    kind: Literal["transformer"] = "transformer"
    pretrained: str  # a name on the hub, or a folder
    max_length: Count | None = None  # in tokens; by default, all that the model takes
    frozen_layers: Natural = 0  # above 0, the embeddings are frozen too
    trust_remote_code: bool = False

    training_defaults: ClassVar[dict[str, Any]] = {
        "steps": 1000,
        "batch_size": 32,
        "learning_rate": 3e-5,
        "rise": 0.06,
        "decay": 0.94,
        "weight_decay": 0.01,
        "clip": 1.0,
        "evaluations": 2,
    }


def whole_characters(text: str) -> str:
    """Tokenizers refuse half a character. The offsets stay as they were."""
    return _SURROGATE.sub("\ufffd", text)


def _token_limit(network: Any, tokenizer: Any) -> int:
    positions = getattr(network.config, "max_position_embeddings", None) or _UNLIMITED
    table = getattr(getattr(network.base_model, "embeddings", None), "position_embeddings", None)
    if getattr(table, "padding_idx", None) is not None:  # RoBERTa counts from past its padding
        positions -= table.padding_idx + 1  # type: ignore[union-attr]
    return int(min(positions if positions > 0 else _UNLIMITED, tokenizer.model_max_length))


def _output_layer(network: Any) -> nn.Linear:
    layers = [it for it in network.modules() if isinstance(it, nn.Linear)]
    return next(it for it in reversed(layers) if it.out_features == network.config.num_labels)


def _on_this_thread(hook: Callable[..., Any]) -> Callable[..., Any]:
    """A server's other threads call the same layers with texts of their own."""
    thread = get_ident()
    return lambda *arguments: hook(*arguments) if get_ident() == thread else None


class Transformer(Network):
    kind = "transformer"
    costly = True
    settings: TransformerSettings

    def __init__(self, settings: TransformerSettings, network: Any, tokenizer: Any) -> None:
        nn.Module.__init__(self)
        self.settings, self.network, self.tokenizer = settings, network, tokenizer
        config = network.config
        self.labels = tuple(str(config.id2label[at]) for at in range(config.num_labels))
        self.max_length = min(settings.max_length or _UNLIMITED, _token_limit(network, tokenizer))
        tokenizer.model_max_length = self.max_length
        if config.pad_token_id is None:  # a decoder finds its last token by the padding
            config.pad_token_id = tokenizer.pad_token_id or tokenizer.eos_token_id or 0
        self._remembered: dict[str, Floats] | None = None
        self._freeze(settings.frozen_layers)
        self.eval()

    def _freeze(self, count: int) -> None:
        """The lowest layers, and all that lies before them."""
        stacks = (it for it in self.network.modules() if isinstance(it, nn.ModuleList))
        frozen = list(next(stacks, nn.ModuleList())[:count].parameters())
        if frozen:
            for tensor in self.network.parameters():
                tensor.requires_grad_(False)
                if tensor is frozen[-1]:
                    break

    def _tokenize(self, texts: Sequence[str], **options: bool) -> Any:
        whole = list(map(whole_characters, texts))
        with _TOKENIZING:
            return self.tokenizer(
                whole, return_attention_mask=False, return_token_type_ids=False, **options
            )

    def _ids(self, texts: Sequence[str]) -> list[list[int]]:
        """A decoder adds no token, and needs one even for the empty text."""
        rows = self._tokenize(texts, truncation=True)["input_ids"] if texts else []
        return [row or [self.network.config.pad_token_id] for row in rows]

    def _embed_ids(self, rows: Sequence[Sequence[int]]) -> Embedded:
        ids, mask = pad_rows(rows, self.network.config.pad_token_id, self.device)
        return Embedded(self.network.get_input_embeddings()(ids), mask, ids)

    def embed(self, texts: Sequence[str]) -> Embedded:
        return self._embed_ids(self._ids(texts))

    def _run(self, embedded: Embedded) -> Tensor:
        """Hooks swap in the vectors and catch the features, so any architecture will do."""
        caught: list[Tensor] = []
        network = self.network
        with ExitStack() as hooks, first_token_only(network):
            table, last = network.get_input_embeddings(), _output_layer(network)
            swap = _on_this_thread(lambda *_: embedded.vectors)
            catch = _on_this_thread(lambda _, inputs: caught.append(inputs[0]))
            hooks.enter_context(table.register_forward_hook(swap))
            hooks.enter_context(last.register_forward_pre_hook(catch))
            network(input_ids=embedded.ids, attention_mask=embedded.mask.long())
        features = caught[-1]
        if features.dim() == 3:  # a decoder scores every position, and keeps the last real one
            real = (embedded.ids != network.config.pad_token_id) & embedded.mask
            places = torch.arange(real.shape[1], device=real.device)
            features = features[torch.arange(len(real)), (places * real).argmax(1)]
        return features

    def _groups(self, lengths: Sequence[int], waste: float = 0) -> Any:
        device = self.device.type
        return length_groups(lengths, _BATCH_TOKENS[device], max(waste, _PADDING_SHARE[device]))

    def features(self, embedded: Embedded) -> Tensor:
        """Texts of like length run together: padding costs as much as text does."""
        lengths, parts = embedded.mask.sum(1).tolist(), []
        groups = list(self._groups(lengths, waste=0.25))
        for rows in groups:
            at = (rows, slice(lengths[rows[-1]]))
            part = Embedded(embedded.vectors[at], embedded.mask[at], embedded.ids[at])
            parts.append(self._run(part))
        return torch.cat(parts)[np.argsort([row for rows in groups for row in rows]).tolist()]

    @contextmanager
    def remembering(self) -> Iterator[None]:
        self._remembered = {}
        try:
            yield
        finally:
            self._remembered = None

    def feature_rows(self, texts: Sequence[str], rough: bool = False) -> Floats:
        known = self._remembered
        if known is None or not rough or not texts:
            return self._compute_features(texts)
        new = [text for text in dict.fromkeys(texts) if text not in known]
        known |= zip(new, self._compute_features(new).astype(np.float32), strict=True)
        return np.stack([known[text] for text in texts])

    def _compute_features(self, texts: Sequence[str]) -> Floats:
        """Always in full precision: with 8-bit layers, a search misses witnesses."""
        ids = self._ids(texts)

        def run(rows: list[int]) -> Floats:
            return as_array(self._run(self._embed_ids([ids[row] for row in rows])))

        groups = self._groups([len(row) for row in ids])
        return in_groups(run, groups, (len(texts), self.last_layer().in_features))

    def last_layer(self) -> nn.Linear:
        return _output_layer(self.network)

    def embedding_matrix(self) -> Tensor:
        matrix: Tensor = self.network.get_input_embeddings().weight
        return matrix

    def redraw(self) -> None:
        """What was pretrained stays."""
        self.last_layer().reset_parameters()

    def layout(self, text: str) -> Layout:
        tokens = self._tokenize([text], truncation=True, return_offsets_mapping=True)
        return Layout(tokens["input_ids"][0], tokens["offset_mapping"][0])

    def pieces(self, fragments: Sequence[str]) -> list[list[int]]:
        if not fragments:
            return []
        return list(self._tokenize(fragments, add_special_tokens=False)["input_ids"])

    def lexicon(self) -> Lexicon:
        ids = sorted(set(self.tokenizer.get_vocab().values()) - {*self.tokenizer.all_special_ids})
        spelt = self.tokenizer.batch_decode([[at] for at in ids])
        words = {at: text.strip() for at, text in zip(ids, spelt, strict=True)}
        words = {at: word for at, word in words.items() if is_word(word)}
        # The end of a word can look like a word. A whole one comes back as itself after a space.
        again = self.pieces([f" {word}" for word in words.values()])
        whole = [at for at, read in zip(words, again, strict=True) if read == [at]]
        return Lexicon([words[at] for at in whole], np.array(whole, np.int64))

    def reading(self) -> object:
        probe = self.pieces([" Ünïcode, Case and  spaces\t🙂"])  # shows how it normalises
        vocabulary = fingerprint(sorted(self.tokenizer.get_vocab().items()))
        return [self.network.config.model_type, self.max_length, vocabulary, probe]

    def truncates(self, text: str) -> bool:
        return len(self._tokenize([text])["input_ids"][0]) > self.max_length
