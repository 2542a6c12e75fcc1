"""What a model can offer besides its scores. Methods ask for these, and never for a class."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Protocol

from torch import Tensor, device, dtype, nn

from textward.base.arrays import Floats, Ints
from textward.models.symbolic.vocabulary import Vocabulary

if TYPE_CHECKING:
    from textward.models.network import Embedded
    from textward.models.symbolic.conv import Weights
    from textward.models.symbolic.textcnn import Windows

Texts = tuple[Ints, Ints]  # the ids of several texts laid end to end, and where each text starts


class Bounded(Protocol):
    """A model over a vocabulary whose layers have rules for interval bounds."""

    vocabulary: Vocabulary

    def rounding_tolerance(self, delta: int) -> float:
        """How far above zero a computed margin must lie to count as a proof."""


class LinearPool(Bounded, Protocol):
    """A convolution with an average pool, so that the features are a sum over windows."""

    bias: nn.Parameter

    def linear_layers(self) -> list[nn.Linear]: ...
    def tables(self, symbols: Ints) -> Tensor: ...
    def weights(self, symbols: Ints) -> "Weights": ...
    def weights_with(self, tables: Floats) -> "Weights": ...
    def logits(self, tables: Tensor, ids: Ints, starts: Ints) -> Tensor: ...
    def paired_logits(self, tables: Tensor, clean: Texts, edited: Texts) -> Tensor: ...


class MaxPool(Bounded, Protocol):
    """Convolutions with max pools, followed by one linear layer."""

    @property
    def device(self) -> device: ...
    def last_layer(self) -> nn.Linear: ...
    def branches(self, starts: Ints) -> Iterator[tuple["Windows", nn.Linear]]: ...
    def tables(self, symbols: Ints, layer: nn.Linear, dtype: dtype) -> Tensor: ...


class MultiHead(Protocol):
    """Several heads, each of which could classify alone."""

    def head_logits(self, embedded: "Embedded") -> list[Tensor]: ...

    def head_usage(self, texts: Sequence[str]) -> list[float] | None:
        """Each head's mean weight in the output, if a gate weighs the heads."""

    def head_depths(self) -> list[int] | None:
        """Each head's number of hidden layers, if training chose them."""
