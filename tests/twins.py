"""Plain, slow versions of the fast paths. They share no logic with what they check."""

import copy
from itertools import combinations_with_replacement, pairwise, product

import torch
from torch.nn import functional


def plain_members(threat, text):
    """Every (number of edits, text) of a space, in no particular order."""
    sites, members = threat.sites(text), []
    for size in range(threat.delta + 1):
        for chosen in combinations_with_replacement(sites, size):
            if any(left.end > right.start for left, right in pairwise(chosen)):
                continue
            for replacements in product(*(site.alternatives for site in chosen)):
                member = text
                for site, new in list(zip(chosen, replacements, strict=True))[::-1]:
                    member = member[: site.start] + new + member[site.end :]
                members.append((size, member))
    return members


def doubled(model):
    return copy.deepcopy(model).double()


def embed(model, text):
    return model.embedding[model.vocabulary.ids(text)[: model.settings.max_length]]


def plain_windows(model, embedded):
    """[position, channel], before the ReLU."""
    width, pad = model.settings.width, model.embedding[:1]
    left = (width - 1) // 2
    padded = torch.cat([pad.expand(left, -1), embedded, pad.expand(width - left, -1)])
    windows = functional.conv1d(padded.T, model.kernel.permute(2, 0, 1), model.bias)
    return windows.T[: len(embedded)]


def mean_relu(windows):
    return windows.relu().sum(0) / max(len(windows), 1)


def plain_pooled(model, text):
    return mean_relu(plain_windows(model, embed(model, text)))


def plain_head(model, features):
    for layer in model.layers[:-1]:
        features = layer(features).relu()
    return model.layers[-1](features)


def plain_logits(model, text):
    return plain_head(model, plain_pooled(model, text))


def plain_margin_bounds(model, threat, text, label, delta):
    """IBP as the paper writes it: every vertex of the dilated simplex is a whole sentence."""
    clean = embed(model, text)
    singles = [member for _, member in plain_members(threat.with_delta(1), text)]
    vertices = [clean + delta * (embed(model, member) - clean) for member in singles]
    windows = torch.stack([plain_windows(model, vertex) for vertex in vertices])
    lower, upper = mean_relu(windows.amin(0)), mean_relu(windows.amax(0))
    for layer in model.layers[:-1]:
        plus, minus = layer.weight.clamp(min=0), layer.weight.clamp(max=0)
        lower, upper = (
            (plus @ lower + minus @ upper + layer.bias).relu(),
            (plus @ upper + minus @ lower + layer.bias).relu(),
        )
    last = model.layers[-1]
    rows = last.weight[label] - last.weight
    return rows.clamp(min=0) @ lower + rows.clamp(max=0) @ upper + last.bias[label] - last.bias


def plain_radius(model, threat, text):
    """The most edits, up to δ, under which the prediction stays."""
    sizes, members = zip(*plain_members(threat, text), strict=True)
    original, *others = model.predict(members)
    breaking = (size for size, label in zip(sizes[1:], others, strict=True) if label != original)
    return min(breaking, default=threat.delta + 1) - 1
