"""What a release stored opens whole, and gives the same figures."""

import json
import shutil

import numpy as np
import pytest

import textward
from builders import CONV, EXPECTED, RELEASE, read_lines
from textward.tracking.outbox import Outbox
from textward.tracking.store import client_for


@pytest.fixture
def copied(tmp_path):
    return lambda name: shutil.copytree(RELEASE / name, tmp_path / name)


def assert_holds(now, stored):
    """Every stored value is there. Fields may have been added since."""
    if isinstance(stored, dict):
        for key in stored:
            assert_holds(now[key], stored[key])
    else:
        assert json.loads(json.dumps(now)) == stored


def assert_same_rows(result, folder):
    for row, stored in zip(result.rows, read_lines(folder / "examples.jsonl"), strict=True):
        assert_holds(vars(row), stored)


@pytest.mark.parametrize("kind", EXPECTED["models"])
def test_a_model_scores_the_same(kind):
    model = textward.load_model(RELEASE / "trainings" / kind / "model", seed=0)
    expected = EXPECTED["models"][kind]
    np.testing.assert_allclose(model.scores(EXPECTED["texts"]), expected["scores"], atol=1e-5)
    assert model.fingerprint() == expected["fingerprint"]


@pytest.mark.parametrize("name", ["audit", "random_audit", "baseline", "check", "sweep/none/audit"])
def test_an_audit_opens_whole(name):
    ((entry,),) = (group.entries for group in textward.compare(RELEASE / name))
    assert_holds(entry.result.summary(), json.loads((RELEASE / name / "result.json").read_text()))
    assert_same_rows(entry.result, RELEASE / name)


def test_an_audit_is_repeated_and_ranked_with_the_stored_one(tmp_path):
    options = EXPECTED["audit"] | {"out": tmp_path, "track": False}
    assert_same_rows(
        textward.audit(CONV, "sample", "keyboard_one", 2, **options), RELEASE / "audit"
    )
    (group,) = textward.compare([RELEASE / "audit", tmp_path])
    assert group.ranked_by == "lower"


def test_a_baseline_still_judges():
    def check(model):
        return textward.check(model, EXPECTED["suite"], RELEASE / "baseline", track=False)

    same = check(CONV)
    assert same.passed and same.same_model
    stored = json.loads((RELEASE / "check" / "check.json").read_text())
    assert_holds(same.summary(), stored)
    assert not check(RELEASE / "trainings" / "conv_word" / "model").same_model


def test_a_sweeps_summary_opens_whole():
    (group,) = textward.compare(RELEASE / "sweep")
    stored = json.loads((RELEASE / "sweep" / "summary.json").read_text())["defenses"]
    assert {it.title: vars(it.result.accuracy) for it in group.entries} == {
        it["name"]: it["test"] for it in stored
    }


def test_a_stored_spec_still_trains(tmp_path):
    textward.train(RELEASE / "trainings" / "siena" / "reproduce.yaml", tmp_path, track=False)
    for split in ("validation.jsonl", "test.jsonl"):
        stored = RELEASE / "trainings" / "siena" / "held_out" / split
        assert (tmp_path / "held_out" / split).read_text() == stored.read_text()


def test_an_interrupted_audit_is_finished(copied):
    options = EXPECTED["audit"] | {"out": copied("interrupted_audit"), "track": False}
    result = textward.audit(CONV, "sample", "keyboard_one", 2, resume=True, **options)
    assert "work is redone" in result.warnings[-1]
    assert_same_rows(result, RELEASE / "audit")


def test_an_interrupted_sweep_is_finished_from_its_checkpoints(shared_ray, copied):
    out = copied("interrupted_sweep")
    result = textward.sweep(EXPECTED["sweep"], out, resume=True, track=False)
    assert not result.notes and [it.name for it in out.rglob(".*")] == [".textward-sweep.json"]
    for winner in result.defenses:
        stored = textward.load_model(RELEASE / "sweep" / winner.model)
        assert textward.load_model(out / winner.model).fingerprint() == stored.fingerprint()
        assert_same_rows(winner.result, RELEASE / "sweep" / winner.audit)


def test_an_outbox_is_delivered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the default experiment keeps its artifacts here
    outbox = Outbox(f"sqlite:///{tmp_path}/store.db", tmp_path)
    mlflow_client = client_for(outbox.uri)
    shutil.copytree(RELEASE / "outbox", outbox.folder)
    assert outbox.flush(now=True)
    (run,) = mlflow_client.search_runs(["0"], "attributes.run_name = 'while the store was down'")
    assert (run.info.status, run.data.metrics) == ("FINISHED", {"train/loss": 0.25})
    assert [it.path for it in mlflow_client.list_artifacts(run.info.run_id)] == ["training.json"]
