"""A shortcut for encoders that classify by their first token."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn

# The stack of layers, and the parts of a layer that take over from the attention. From those on,
# no token sees another.
_AFTER_ATTENTION = {
    "BertForSequenceClassification": ("encoder.layer", ["attention.output"]),
    "RobertaForSequenceClassification": ("encoder.layer", ["attention.output"]),
    "DistilBertForSequenceClassification": (
        "transformer.layer",
        ["attention.out_lin", "sa_layer_norm"],
    ),
}


def _first(module: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(tensor[:, :1] for tensor in inputs)


@contextmanager
def first_token_only(network: Any) -> Iterator[None]:
    """Drop the other tokens after the last attention layer. Other architectures run unchanged."""
    kind = type(network)
    stock = kind.__module__.startswith("transformers.models.")
    plain = not network.training and not getattr(network.config, "chunk_size_feed_forward", 0)
    with ExitStack() as hooks:
        if stock and plain and kind.__name__ in _AFTER_ATTENTION:
            stack, parts = _AFTER_ATTENTION[kind.__name__]
            last = network.base_model.get_submodule(stack)[-1]
            for part in parts:
                hooks.enter_context(last.get_submodule(part).register_forward_pre_hook(_first))
        yield
