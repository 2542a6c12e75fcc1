"""Functions, estimators, pipelines and MLflow models of other flavours."""

import json
import os
import sys
from pathlib import Path

import mlflow
import numpy as np
import pytest
import requests
from sklearn.svm import LinearSVC

import textward
from builders import read_lines
from filters import SAMPLE, fitted, pipeline
from networks import save_transformer
from servers import Server, free_port, wait_until
from textward import InputError, Threat
from textward.models.pretrained import transformers_library

ROWS, THREAT = SAMPLE.sample(12, 0), Threat("keyboard_one", 1)
FILE = f"python:{Path(__file__).parents[1] / 'filters.py'}:pipeline"


def audit(model, **options):
    return textward.audit(model, ROWS, THREAT, track=False, **options)


def verdicts(result):
    return [(it.verdict, it.safe_up_to) for it in result.rows]


def brute_force(predict):
    def verdict(text, label):
        if predict([text])[0] != label:
            return "misclassified", None
        safe = set(predict(list(THREAT.space(text)))) == {label}
        return ("certified", 1) if safe else ("broken", 0)

    return list(map(verdict, ROWS.texts, ROWS.labels))


@pytest.fixture(scope="module")
def expected():
    found = brute_force(pipeline.predict)
    assert {"broken", "certified"} <= {verdict for verdict, _ in found}
    return found


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mlflow") / "model"
    mlflow.sklearn.save_model(
        pipeline, folder, pip_requirements=[], serialization_format="cloudpickle"
    )
    return folder


FORMS = {
    "estimator": (pipeline, ()),
    "module": ("python:filters:pipeline", ()),
    "file": (FILE, ()),
    "method": ("python:filters:pipeline.predict_proba", ()),
    "labels": (lambda texts: list(pipeline.predict(texts)), ()),
    "sigmoid": (lambda texts: pipeline.predict_proba(texts)[:, 1], ["negative", "positive"]),
    "margin": (lambda texts: pipeline.decision_function(texts), ["negative", "positive"]),
    "named": (
        lambda texts: [
            dict(zip(pipeline.classes_, it, strict=True)) for it in pipeline.predict_proba(texts)
        ],
        (),
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_one_model_gives_the_true_verdicts(form, expected):
    model, labels = FORMS[form]
    assert verdicts(audit(model, labels=labels)) == expected


def test_an_estimator_without_probabilities_has_no_threshold():
    machine = fitted(LinearSVC())
    assert verdicts(audit(machine)) == brute_force(machine.predict)
    with pytest.raises(InputError, match="needs probabilities"):
        audit(machine, protect="positive", threshold=0.8)


def test_a_transformers_pipeline_gives_its_folders_verdicts(tmp_path):
    folder = save_transformer("distilbert", tmp_path)
    classifier = transformers_library().pipeline(
        "text-classification", str(folder), truncation=True
    )
    few = {"limit": 4, "methods": ["enumerate"]}
    assert verdicts(audit(classifier, **few)) == verdicts(audit(folder, **few))


def test_an_mlflow_model_runs_only_when_it_is_trusted(saved, expected):
    with pytest.raises(InputError, match="--trust-remote-code"):
        audit(saved)
    result = audit(saved, trust_remote_code=True)
    assert verdicts(result) == expected and result.rows[0].score > 0


def test_a_logged_pyfunc_with_a_named_column(expected, mlflow_client, monkeypatch):
    class Wrapped(mlflow.pyfunc.PythonModel):
        def __init__(self):
            self.inner = pipeline

        def predict(self, context, model_input, params=None):
            return self.inner.predict(model_input["body"])

    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_client.tracking_uri)
    experiment = textward.tracking.store.open_experiment(mlflow_client.tracking_uri, "foreign")
    schema = mlflow.types.Schema([mlflow.types.ColSpec("string", "body")])
    signature = mlflow.models.ModelSignature(schema)
    with mlflow.start_run(experiment_id=experiment) as run:
        logged = mlflow.pyfunc.log_model(
            name="filter", python_model=Wrapped(), signature=signature, pip_requirements=[]
        )
    for uri in (logged.model_uri, f"runs:/{run.info.run_id}/filter"):
        assert verdicts(audit(uri, trust_remote_code=True)) == expected


@pytest.mark.servers
def test_a_real_mlflow_server(saved, expected, tmp_path):
    port, path = free_port(), f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, "-m", "mlflow", "models", "serve", "-m", saved, "-p", port]
    command += ["-h", "127.0.0.1", "--env-manager", "local"]
    server = Server(command, tmp_path / "log", cwd=tmp_path, env=os.environ | {"PATH": path})
    try:
        wait_until(lambda: requests.get(f"http://127.0.0.1:{port}/ping", timeout=5).ok, "MLflow")
        (tmp_path / "s.yaml").write_text(f"url: http://127.0.0.1:{port}\nformat: mlflow")
        assert verdicts(audit(tmp_path / "s.yaml")) == expected
    finally:
        server.kill()


def test_workers_load_a_python_source_for_themselves(shared_ray, expected, tmp_path):
    lines = ["import threading", "lock = threading.Lock()  # cannot be pickled"]
    lines += [Path(FILE.split(":")[1]).read_text(), "def score(texts):", "    with lock:"]
    (tmp_path / "locked.py").write_text(
        "\n".join([*lines, "        return pipeline.predict(texts)"])
    )
    result = audit(f"python:{tmp_path}/locked.py:score", workers=2)
    assert verdicts(result) == expected and len(result.workers) == 2


def test_the_command_line_predicts_and_gates(cli, tmp_path):
    out = tmp_path / "p.jsonl"
    assert cli("predict", FILE, "--data", "sample", "--out", out).returncode == 0
    rows = read_lines(out)
    assert [it["prediction"] for it in rows] == list(pipeline.predict(SAMPLE.texts))
    assert np.exp([it["logits"] for it in rows]) == pytest.approx(
        pipeline.predict_proba(SAMPLE.texts)
    )
    suite = {
        "data": "sample",
        "threat": {"table": "keyboard_one", "delta": 1},
        "audit": {"limit": 8},
    }
    (tmp_path / "suite.yaml").write_text(json.dumps(suite))
    check = ["--suite", tmp_path / "suite.yaml", "--baseline", tmp_path / "b", "--no-track"]
    assert cli("check", FILE, *check, "--update-baseline").returncode == 0
    assert cli("check", FILE, *check).returncode == 0
    swapped = cli("check", f"{FILE}.predict_proba", "--labels", "positive,negative", *check)
    assert swapped.returncode == 1


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("python:filters", "names no object"),
        ("python:absent.py:model", "no file absent.py"),
        ("python:filters:absent", "AttributeError"),
        ("python:filters:SAMPLE", "is no model"),
        (lambda texts: [[0.1, 0.9]] * len(texts), "--labels"),
    ],
)
def test_what_is_no_model_is_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        audit(source)
