"""A trained model in production: registered, served, and certifying single texts."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import mlflow
import pytest
import requests
from hypothesis import given, settings

import textward
from builders import small_spec, toy_model, worlds
from networks import Noisy
from servers import Server, free_port, wait_until
from textward import InputError, Threat
from textward.tracking.store import tracking_uri
from twins import plain_members

TEXTS = ["a lovely film", "", "NA", "<b>é🙂"]


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    out = tmp_path_factory.mktemp("shipped")
    model = {"kind": "textrnn", "channels": 4, "embedding": 4}
    return textward.train(small_spec(model=model, search={"max_queries": 0}), out), out / "model"


@pytest.mark.servers
def test_a_registered_model_answers_under_mlflow_models_serve(shipped, mlflow_client, tmp_path):
    trained, _ = shipped
    mlflow.set_tracking_uri(tracking_uri())
    try:
        version = mlflow.register_model(f"runs:/{trained.run_id}/model", "reviews").version
    finally:
        mlflow.set_tracking_uri(None)
    mlflow_client.set_registered_model_alias("reviews", "champion", version)
    uri, port = "models:/reviews@champion", free_port()
    assert textward.load_model(uri).fingerprint() == trained.model.fingerprint()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = Server(
        ["mlflow", "models", "serve", "-m", uri, "--env-manager", "local", "--port", port],
        tmp_path / "log",
        cwd=tmp_path,
        env=os.environ | {"MLFLOW_TRACKING_URI": tracking_uri(), "PATH": path},
    )
    try:
        wait_until(lambda: requests.get(f"http://127.0.0.1:{port}/ping", timeout=5).ok, "MLflow")
        answer, refusal = (
            requests.post(f"http://127.0.0.1:{port}/invocations", json={"inputs": it}, timeout=60)
            for it in (TEXTS, {"review": ["a"]})
        )
    finally:
        server.kill()
    answers = answer.json()["predictions"]
    assert [it["prediction"] for it in answers] == trained.model.predict(TEXTS)
    assert [it["logits"] for it in answers] == trained.model.scores(TEXTS).tolist()
    assert refusal.json()["error_class"] == "SCHEMA_ENFORCEMENT_FAILED"


def test_a_shipped_model_brings_its_own_textward_and_no_pickle(shipped, tmp_path):
    trained, folder = shipped
    signature = mlflow.models.Model.load(folder).signature
    assert signature.inputs.input_names() == ["text"]
    assert signature.outputs.input_names() == ["prediction", "logits"]
    assert not [it for it in folder.rglob("*") if it.suffix in (".pkl", ".pt", ".pth", ".bin")]
    # Without `site`, an editable install is not on the path.
    code = (
        "import sys, textward_loader; model = textward_loader._load_pyfunc(sys.argv[1]).model;"
        "print(model.fingerprint(), sys.modules['textward'].__file__)"
    )
    path = os.pathsep.join([str(folder / "code"), sysconfig.get_path("purelib")])
    printed = subprocess.check_output(
        [sys.executable, "-S", "-c", code, folder], env=os.environ | {"PYTHONPATH": path}, text=True
    )
    assert trained.model.fingerprint() in printed and "textward.zip" in printed


def test_a_certificate_gives_the_safe_radius():
    model, text = toy_model(), "good good good good good"  # 10, and each edit takes 3
    within, beyond = (model.certify(text, {"good": ["okay"]}, delta) for delta in (3, 5))
    assert (within.prediction, within.certified, within.safe_up_to) == ("positive", True, 3)
    assert (beyond.certified, beyond.safe_up_to, beyond.witness.count("okay")) == (False, 3, 4)
    assert model.certify("bad", Threat({"bad": ["fine"]})).witness == "fine"


def test_out_of_queries_the_radius_is_what_was_proved(shipped):
    model, threat = shipped[0].model, Threat({"x": ["y"]}, 3)
    found = model.certify("xx xx xx", threat, max_queries=0)
    assert (found.certified, found.safe_up_to, found.witness) == (False, 0, None)
    assert "out of queries" in found.reason
    assert model.certify("xx xx xx", threat).certified  # it knows none of these words


@settings(max_examples=40)
@given(worlds(hidden=((), (3,))))
def test_the_radius_equals_that_of_the_plain_list(world):
    text, threat = world.texts[0], world.threat
    members = plain_members(threat, text)
    (own,), others = world.model.predict([text]), world.model.predict([it for _, it in members])
    flips = [size for (size, _), other in zip(members, others, strict=True) if other != own]
    found = world.model.certify(text, threat, max_queries=10**6)
    assert (found.certified, found.safe_up_to) == (
        not flips,
        min(flips, default=threat.delta + 1) - 1,
    )


@pytest.mark.parametrize(
    ("model", "text", "message"),
    [(Noisy(1), "good", "is random"), (toy_model(), ["a"], "one text")],
)
def test_what_cannot_be_certified(model, text, message):
    with pytest.raises(InputError, match=message):
        model.certify(text, "keyboard_one", 1)


def test_a_model_object_links_its_training_with_its_audits(
    shipped, mlflow_client, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    trained, _ = shipped
    (output,) = mlflow_client.get_run(trained.run_id).outputs.model_outputs
    mlflow_client.create_registered_model("lineage")
    with monkeypatch.context() as patched:  # MLflow's registry looks the model up there
        patched.setenv("MLFLOW_TRACKING_URI", tracking_uri())
        mlflow_client.create_model_version(
            "lineage", f"models:/{output.model_id}", model_id=output.model_id
        )
    for uri in (f"models:/{output.model_id}", "models:/lineage/latest"):
        assert textward.load_model(uri).fingerprint() == trained.model.fingerprint()
    textward.audit("models:/lineage/1", "sample", "case", 1, limit=2)
    experiment = mlflow_client.get_experiment_by_name("audits").experiment_id
    (audit,) = mlflow_client.search_runs([experiment], "tags.name = 'models:/lineage/1'")
    used = mlflow_client.get_run(audit.info.run_id).inputs.model_inputs
    assert [it.model_id for it in used] == [output.model_id]
    textward.load_model(f"runs:/{trained.run_id}/model")
    assert not list(tmp_path.iterdir())
