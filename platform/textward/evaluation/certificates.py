"""The verdict on one text at prediction time, when its true label is not known."""

from dataclasses import dataclass

from textward.base.errors import InputError
from textward.base.progress import SILENT
from textward.data.dataset import Dataset
from textward.evaluation.cascade import Cascade
from textward.methods.base import Context
from textward.methods.executor import Executor
from textward.methods.registry import fitting_methods
from textward.models.base import Classifier
from textward.spec.schema import AuditSpec, validate
from textward.threats.threat import Threat


@dataclass(frozen=True)
class Certificate:
    """It concerns the prediction, which may itself be wrong."""

    prediction: str
    certified: bool  # every text of the space gets this prediction
    safe_up_to: int  # the safe radius: so many edits are proved not to change it
    witness: str | None  # a text of the space with another prediction, if one was found
    reason: str | None  # why it is neither certified nor has a witness


def certify(model: Classifier, text: str, threat: Threat, max_queries: int) -> Certificate:
    if model.random:
        raise InputError("The model is random, so it has no certificate. Audit it instead.")
    if not isinstance(text, str):
        raise InputError("certify takes one text, as a string. For many, use textward.audit.")
    (prediction,) = model.predict([text])
    if prediction is None:
        raise InputError("The model's scores for this text are not finite. Check its weights.")
    context = Context(model, threat, validate(AuditSpec, {"max_queries": max_queries}))
    label, executor = model.labels.index(prediction), Executor()
    executor.share(context)
    rounds = Cascade(context, Dataset.of([text], [prediction]), [label], executor, SILENT)
    rounds.record_originals([label])
    rounds.run_cascade(fitting_methods(context))
    (row,) = rounds.examples()
    return Certificate(
        prediction, row.verdict == "certified", row.safe_up_to or 0, row.witness, row.reason
    )
