"""The layers after the pool, seen from the margins."""

from collections.abc import Sequence

import numpy as np
from torch import nn

from textward.base.arrays import Floats, Ints
from textward.models.symbolic.conv import ConvModel, Weights
from textward.models.symbolic.conv_kernels import as_array


def rival_classes(labels: Ints, classes: int) -> Ints:
    """[text, rival]: every class but the label, in order."""
    rivals = np.arange(classes - 1)
    return rivals + (rivals >= labels[:, None])


def rival_margins(logits: Floats, labels: Ints) -> Floats:
    """[text, rival]: how far the label leads each rival."""
    rivals = np.take_along_axis(logits, rival_classes(labels, logits.shape[1]), axis=1)
    return logits[np.arange(len(labels)), labels, None] - rivals


def pull_back(weights: Weights, activations: list[Floats], on_logits: Floats) -> Floats:
    """The gradient on the pooled features of `on_logits @ logits`, at these activations."""
    gradient = on_logits.astype(weights.tables.dtype)
    for index in range(len(weights.layers) - 1, -1, -1):
        gradient = gradient @ weights.layers[index][0].T
        if index:
            gradient = gradient * (activations[index - 1] > 0)
    return gradient


def soft_margin(logits: Floats, labels: Ints) -> Floats:
    """Weights on the logits whose sum falls fastest as the cross-entropy rises.

    They are the loss's gradient without its common factor, which underflows on a sure model.
    """
    rows = np.arange(len(labels))
    rivals = logits.copy()
    rivals[rows, labels] = -np.inf
    shares = np.exp(rivals - rivals.max(axis=1, keepdims=True))
    combination: Floats = -shares / shares.sum(axis=1, keepdims=True)
    combination[rows, labels] = 1
    return combination


def rounding_tolerance(model: ConvModel, delta: int) -> float:
    """How far a computed margin must clear zero to count as a proof.

    A float64 sum of n terms is off by at most n * 2**-53 times the sum of their magnitudes. Here n
    adds up the lengths of all sums from embedding to logit, and the magnitudes go through the
    model with every sign made positive. The factor 32 * (1 + delta) covers both logits, both
    computations (proof and forward pass), and edits, which add a term and take one away.
    """
    embedding = np.abs(as_array(model.embedding)).max(axis=0).astype(np.float64)
    kernel = np.abs(as_array(model.kernel)).sum(axis=1, dtype=np.float64)
    magnitude = embedding @ kernel + np.abs(as_array(model.bias))
    terms = len(embedding) + model.settings.width + model.settings.max_length
    return tolerance_from(magnitude, terms, model.linear_layers(), delta)


def tolerance_from(magnitude: Floats, terms: int, layers: Sequence[nn.Linear], delta: int) -> float:
    """The tolerance, given the pooled features' magnitudes and the terms summed so far."""
    for layer in layers:
        terms += len(magnitude)
        magnitude = np.abs(as_array(layer.weight)) @ magnitude + np.abs(as_array(layer.bias))
    return float(32 * (1 + delta) * terms * 2.0**-53 * magnitude.max())
