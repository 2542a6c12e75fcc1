"""Small models, specs and random cases for the tests."""

import csv
import io
import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openpyxl
import torch
from hypothesis import strategies as st

from textward import Dataset, Threat, load_data
from textward.base.progress import SILENT
from textward.evaluation.audit import run_audit
from textward.methods.context import Context
from textward.models.external.function import FunctionModel
from textward.models.symbolic.conv import ConvModel, ConvSettings
from textward.models.symbolic.vocabulary import split_symbols
from textward.spec.schema import AuditSpec, Spec
from textward.training.backbones import prepare_backbone
from textward.training.fitting import Fit
from textward.training.plan import make_plan
from textward_search_spaces import default_space

LABELS = ("negative", "positive")
TOY_SCORES = {"good": 2.0, "fine": 1.0, "okay": -1.0, "bad": -2.0}


def small_spec(**changes):
    return {
        "data": "sample",
        "model": {"kind": "conv", "channels": 16, "embedding": 8},
        "threat": {"table": "keyboard_one", "delta": 2},
        "training": {"steps": 20, "evaluations": 2},
        "defenses": [{"kind": "none", "keep": "last"}],
    } | changes


def delimited(rows, header=("text", "label"), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([header, *rows] if header else rows)
    return buffer.getvalue()


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def set_weights(model, **tensors):
    state = {name.replace("__", "."): torch.tensor(it) for name, it in tensors.items()}
    model.load_state_dict(state)
    return model


def toy_model(scores=TOY_SCORES, **settings):
    """A word model that adds up its words' scores, and says positive above 0."""
    settings = ConvSettings(level="word", channels=2, width=1, embedding=1, **settings)
    return set_weights(
        ConvModel(settings, LABELS, list(scores), 1),
        embedding=[[0.0], [0.0], *([score] for score in scores.values())],
        kernel=[[[1.0, -1.0]]],
        bias=[0.0, 0.0],
        layers__0__weight=[[0.0, 0.0], [1.0, -1.0]],
        layers__0__bias=[0.0, 0.0],
    )


def random_model(symbols, seed, classes=2, whole_numbers=False, **settings):
    """With `whole_numbers`, margins are often exactly zero."""
    model = ConvModel(ConvSettings(embedding=3, **settings), "ABCD"[:classes], symbols, 3)
    rng = np.random.default_rng(seed)
    for tensor in model.parameters():
        shape = tuple(tensor.shape)
        values = rng.integers(-1, 2, shape) if whole_numbers else rng.normal(size=shape)
        tensor.data = torch.tensor(values, dtype=torch.float32)
    return model


def audit_with(model, data, threat, *methods, executor=None, **limits):
    limits = AuditSpec(methods=list(methods), **{"max_queries": 10**6, **limits})
    return run_audit(Context(model, threat, limits), data, executor=executor)


@dataclass
class World:
    model: ConvModel
    threat: Threat
    texts: list

    @property
    def data(self):
        """Labelled as the model sees it, so that no text ends as misclassified."""
        return Dataset.of(self.texts, self.model.predict(self.texts))

    def audit(self, *methods, **options):
        return audit_with(self.model, self.data, self.threat, *methods, **options)


# "z" and "zz" are unknown to the models.
CHARACTERS = list("abcdzAİß' ")
WORDS = ["a", "bb", "c-d", "dad", "zz", "Bb", "İ"]
ODD_WORDS = ["a bb", "", "bb.", "'a", "-", "!"]


def tables(symbols, alternatives):
    entries = st.lists(st.sampled_from(alternatives), min_size=1, max_size=3, unique=True)
    drawn = st.dictionaries(st.sampled_from(symbols), entries, min_size=2, max_size=5)
    return drawn.filter(lambda table: any(set(it) - {symbol} for symbol, it in table.items()))


def texts_of(level, longest):
    if level == "char":
        return st.text(st.sampled_from([*"abcd", *CHARACTERS]), max_size=longest)
    gaps = st.sampled_from([" ", " ", " ", ", ", ".", " '", "! "])
    words = st.lists(st.tuples(st.sampled_from(WORDS), gaps).map("".join), max_size=longest)
    return words.map(lambda parts: "".join(parts).rstrip())


@st.composite
def threats(draw, level, lengths=False):
    """With `lengths`, edits may change the number of symbols."""
    delta = draw(st.integers(1, 3 if lengths else 4))
    if level == "word":
        odd = ODD_WORDS if lengths else []
        table = draw(tables(WORDS + [word for word in odd if word], WORDS + odd))
        return Threat(table, delta, level="word", match_case=draw(st.booleans()))
    table = draw(tables(CHARACTERS, CHARACTERS + (["ab", "", "b d"] if lengths else [])))
    if not lengths:
        return Threat(table, delta, match_case=draw(st.booleans()))
    kinds = {
        "insert": draw(st.sampled_from(["", "a", "z "])),
        "delete": draw(st.booleans()),
        "swap": draw(st.booleans()),
    }
    alone = any(kinds.values()) and draw(st.booleans())
    return Threat(None if alone else table, delta, **kinds)


# Graphemes of several code points, scripts without spaces, and what may pass for white space.
AWKWARD = [
    *["a", "b", "A", "ab", "bb", "İ", "i\u0307", "é", "e\u0301", "❤️", "好", "吃", "好吃", "ดี"],
    *[" ", "\x1c", "\x1f", "\x85", "\xa0", "-", "'", "'a", "b-", " a", "a b", "!", "a好"],
]


@st.composite
def awkward_cases(draw, longest=5):
    """A threat with a mixed table, and texts that hold its symbols."""
    table = draw(tables(AWKWARD, [*AWKWARD, "", "a", "b"]))
    extra = draw(st.sampled_from([{}, {}, {}, {}, {"delete": True}, {"swap": True}]))
    level = draw(st.sampled_from([None, "char", "word"]))
    threat = Threat(table, draw(st.integers(1, 2)), level=level, **extra)
    own = [it for symbol in table for it in (symbol, symbol, symbol.upper())]
    pieces = st.one_of(st.sampled_from(own), st.sampled_from([*AWKWARD, "a", " ", " "]))
    texts = st.lists(pieces, max_size=longest).map("".join)
    return threat, draw(st.lists(texts, min_size=3, max_size=4))


@st.composite
def awkward_worlds(draw, hidden=((),)):
    threat, texts = draw(awkward_cases())
    level = draw(st.sampled_from([threat.level, threat.level, "char", "word"]))
    symbols = {it for piece in AWKWARD for it in split_symbols(piece.lower(), level)}
    model = random_model(
        sorted(symbols | ({"aa", "ba", "a-a", "a'a", "好好"} if level == "word" else set())),
        seed=draw(st.integers(0, 10**6)),
        classes=draw(st.integers(2, 4)),
        level=level,
        channels=3,
        width=draw(st.integers(1, 3)),
        hidden=draw(st.sampled_from(hidden)),
        max_length=draw(st.sampled_from([50, 50, 1, 2, 3])),
    )
    return World(model, threat, texts)


@st.composite
def worlds(draw, model_level=None, threat_level=None, lengths=False, hidden=((),)):
    model_level = model_level or draw(st.sampled_from(["char", "word"]))
    threat_level = threat_level or model_level
    model = random_model(
        list("abcdİ ß") if model_level == "char" else ["a", "bb", "c-d", "dad", "b", ".", ","],
        seed=draw(st.integers(0, 10**6)),
        classes=draw(st.integers(2, 4)),
        whole_numbers=draw(st.integers(0, 3)) == 3,
        level=model_level,
        channels=draw(st.integers(2, 5)),
        width=draw(st.integers(1, 6)),
        hidden=draw(st.sampled_from(hidden)),
        max_length=draw(st.sampled_from([50, 50, 1, 2, 3, 4, 5, 7])),
        lowercase=draw(st.booleans()),
    )
    texts = draw(st.lists(texts_of(threat_level, 5 if lengths else 9), min_size=3, max_size=5))
    return World(model, draw(threats(threat_level, lengths)), texts)


def fit_of(**changes):
    plan = make_plan(Spec.model_validate(small_spec(**changes)), Path.cwd(), default_space, SILENT)
    base = None
    if plan.backbones:
        first = Fit(plan, plan.backbones[0], {}, plan.spec.seed)
        list(first.validations())
        base = prepare_backbone(plan, 0, first.finish()[0])
    return Fit(plan, plan.studies[0], {}, plan.spec.seed, base)


def positive(*texts):
    return Dataset.of(texts, ["Positive"] * len(texts))


def toy_function(texts):
    return [[0, sum(TOY_SCORES.get(word, 0) for word in text.split())] for text in texts]


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def read(tmp_path, name, content, **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_data(tmp_path / name, **options)


RELEASE = Path(__file__).parent / "released" / "9a709c2"


EXPECTED = json.loads((RELEASE / "expected.json").read_text())


CONV = RELEASE / "trainings" / "conv" / "model"


def counting(function):
    """The function as a model, and how often each text has been scored."""
    seen = Counter()

    def score(texts):
        seen.update(texts)
        return function(texts)

    return FunctionModel(score, LABELS, ["probe"]), seen
