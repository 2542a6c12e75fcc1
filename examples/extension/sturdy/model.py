"""A model is the layers after the embeddings. textward keeps the vocabulary, and saves it all."""

from torch import Tensor, nn

from textward.extend import Embedded, SymbolicModel, SymbolicSettings


class BagSettings(SymbolicSettings):
    units: int = 32


class BagOfWords(SymbolicModel):
    kind = "bag"
    schema = BagSettings
    settings: BagSettings

    def add_layers(self, size: int) -> None:
        self.hidden = nn.Linear(size, self.settings.units)
        self.output = nn.Linear(self.settings.units, len(self.labels))

    def features(self, embedded: Embedded) -> Tensor:
        mask = embedded.mask[:, :, None]  # padding must not count
        mean = (embedded.vectors * mask).sum(1) / mask.sum(1).clamp(min=1)
        return self.hidden(mean).relu()

    def last_layer(self) -> nn.Linear:
        return self.output
