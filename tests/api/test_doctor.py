"""`textward doctor` on one machine. tests/cluster/ has it on several."""

import json

from builders import small_spec
from servers import free_port
from textward.base.libraries import differences, installed, needed, unmet


def test_each_fault_is_named_and_the_other_checks_go_on(cli, tmp_path, monkeypatch):
    (spec := tmp_path / "spec.yaml").write_text(json.dumps(small_spec()))
    monkeypatch.setenv("TEXTWARD_STORAGE", str(tmp_path / "storage"))
    done = cli("doctor", spec)
    assert (done.returncode, done.stdout.count("ok  ")) == (0, 5)
    spec.write_text(json.dumps(small_spec(data="absent.csv")))
    monkeypatch.setenv("TEXTWARD_STORAGE", str(spec))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port()}")
    done = cli("doctor", spec)
    assert (done.returncode, done.stdout.count("FAILED")) == (1, 3)
    assert all(
        it in done.stdout for it in ("MLFLOW_TRACKING_URI", "TEXTWARD_STORAGE", "absent.csv")
    )


def test_missing_old_and_differing_libraries_are_named():
    here = installed(needed())
    other = here | {"ray": "2.70.0", "wordfreq": None}
    assert [it.split(",")[0] for it in unmet(needed(), other)] == [
        "ray is 2.70.0",
        "wordfreq is missing",
    ]
    assert list(differences(other, here)) == [f"ray 2.70.0 against {here['ray']}"]


def test_databricks_is_refused_by_name(cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    assert "does not support Databricks" in cli("ui").stderr
