"""Python objects as scoring functions: scikit-learn estimators and `transformers` pipelines."""

import importlib.util
import os
import pkgutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from textward.base.environment import in_job
from textward.base.errors import InputError
from textward.base.files import fingerprint
from textward.models.external.answers import sigmoid_labels
from textward.models.external.function import ScoringFunction

PREFIX = "python:"

_PIPELINE_BATCH = 16


@dataclass(frozen=True)
class Scorer:
    """An object's scoring function, and what the object says about its scores."""

    function: ScoringFunction
    labels: Sequence[str] = ()
    multi_label: bool | None = None  # None leaves it to a probe
    ranks_only: bool = False
    costly: bool = False


def _estimator_scores(estimator: Any, method: str, texts: list[Any]) -> Any:
    """The estimator's scores. They must lead to the label that its own `predict` gives."""
    inputs = texts
    if type(estimator).__module__ == "sklearn.pipeline" and len(estimator) > 1:
        inputs, estimator = estimator[:-1].transform(texts), estimator[-1]  # once for both calls
    given, scores = np.asarray(estimator.predict(inputs)), getattr(estimator, method)(inputs)
    if isinstance(scores, list):  # one classifier for each label
        return np.stack([it[:, -1] for it in scores], axis=1)
    if given.ndim == 2:
        return scores
    scores = np.array(scores if scores.ndim == 2 else np.stack([0 * scores, scores], 1), float)
    chosen, best = given[:, None] == np.asarray(estimator.classes_), scores.max(axis=1)
    if (behind := scores[chosen] < best - 1e-9).any():
        raise InputError(
            f"For {texts[behind.argmax()]!r:.80}, the estimator's predict() does not give the "
            "label that scores highest. Name its method instead: NAME.predict, or "
            "NAME.predict_proba with --protect and --threshold."
        )
    tied = scores.argmax(axis=1) != chosen.argmax(axis=1)
    scores[chosen & tied[:, None]] = np.nextafter(best[tied], np.inf)
    return scores


def _class_names(estimator: Any) -> list[str]:
    classes = getattr(estimator, "classes_", ())
    return list(map(str, range(len(classes)) if isinstance(classes, list) else classes))


def _is_multi_label(estimator: Any) -> bool:
    last = estimator[-1] if hasattr(estimator, "steps") else estimator
    several = isinstance(getattr(last, "classes_", None), list)
    return several or bool(getattr(last, "multilabel_", False))


def _from_estimator(estimator: Any) -> Scorer:
    labels, multi_label = _class_names(estimator), _is_multi_label(estimator)
    method = next(
        (it for it in ("predict_proba", "decision_function") if hasattr(estimator, it)), ""
    )
    if not (method and labels) or (multi_label and method != "predict_proba"):
        return Scorer(estimator.predict, labels, multi_label or None)
    function = partial(_estimator_scores, estimator, method)
    return Scorer(function, labels, multi_label or None, ranks_only=method != "predict_proba")


def _pipeline_scores(pipeline: Any, texts: list[Any]) -> Any:
    inputs = [it if isinstance(it, str) else {"text": it[0], "text_pair": it[1]} for it in texts]
    config = pipeline.model.config
    pads = pipeline.tokenizer.pad_token is not None and config.pad_token_id is not None
    answers = pipeline(inputs, top_k=None, batch_size=_PIPELINE_BATCH if pads else 1)
    named = [{it["label"]: it["score"] for it in answer} for answer in answers]
    return [[it[config.id2label[at]] for at in range(config.num_labels)] for it in named]


def _from_pipeline(pipeline: Any) -> Scorer:
    if not any(it.__name__ == "TextClassificationPipeline" for it in type(pipeline).__mro__):
        raise InputError(
            f"The pipeline's task is {pipeline.task}, and not text-classification. "
            "Wrap it in a function from texts to scores or labels."
        )
    config = pipeline.model.config
    labels = [str(config.id2label[at]) for at in range(config.num_labels)]
    several = config.problem_type == "multi_label_classification" and len(labels) > 1
    names = labels if labels[1:] else sigmoid_labels(*labels)
    return Scorer(partial(_pipeline_scores, pipeline), names, several or None, costly=True)


def is_function(model: object) -> bool:
    return callable(model) and not hasattr(model, "task")


def scorer_of(model: Any) -> Scorer:
    """The scoring function of a function, an estimator or a pipeline."""
    if is_function(model):  # it may be an estimator's method
        return Scorer(model, _class_names(getattr(model, "__self__", None)))
    if callable(model):
        return _from_pipeline(model)
    if hasattr(model, "predict"):
        return _from_estimator(model)
    raise InputError(
        f"A {type(model).__name__} is no model. Name a function, a scikit-learn estimator or a "
        "transformers pipeline."
    )


@dataclass
class Reloaded:
    """A scoring function that a worker loads for itself, so that it need not be picklable."""

    load: Callable[[], object]
    function: ScoringFunction | None = field(default=None, repr=False)

    def __call__(self, texts: list[Any]) -> Any:
        self.function = self.function or scorer_of(self.load()).function
        return self.function(texts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Reloaded, (self.load,)


def split_source(source: str) -> tuple[str, str]:
    """The module or the file that `python:` names, and the name inside it."""
    place, _, name = source.removeprefix(PREFIX).rpartition(":")
    if not (place and name):
        raise InputError(f"{source} names no object. Write python:file.py:name.")
    return place, name


def is_file_source(source: str) -> bool:
    return source.startswith(PREFIX) and split_source(source)[0].endswith(".py")


def _module_from(path: Path) -> object:
    name = f"{path.stem}_{fingerprint(os.fspath(path))}"  # so that it hides no installed module
    found = importlib.util.spec_from_file_location(name, path)
    assert found and found.loader, "a .py file has a loader"
    sys.modules[name] = module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


def import_object(source: str, folder: str) -> object:
    """Run the module or the file that `python:` names. Both are looked for in `folder` too."""
    place, name = split_source(source)
    base = Path.cwd() if in_job() else Path(folder)  # each node has its own copy of a job's files
    file = base / Path(place).expanduser() if is_file_source(source) else None
    if file and not file.is_file():
        raise InputError(f"There is no file {place}. Check the path.")
    if (home := str(file.parent if file else base)) not in sys.path:
        sys.path.append(home)
    try:
        module = _module_from(file) if file else pkgutil.resolve_name(f"{place}:")
        return reduce(getattr, name.split("."), module)
    except Exception as error:  # the user's code may raise anything
        raise InputError(
            f"Cannot load {source} ({type(error).__name__}: {error}). Check the name, and that "
            "its code and files are on this machine."
        ) from error
