import json
import socket
import subprocess
import sys

import pytest

import textward
from builders import read_lines


@pytest.fixture
def audit(cli, trained, tmp_path):
    def run(*options, data="sample", threat=("--threat", "keyboard_one", "--delta", 2)):
        return cli("audit", trained, "--data", data, *threat, "--out", tmp_path / "out", *options)

    return run


def test_an_audit_is_written_tracked_and_replays_through_predict(
    audit, cli, trained, tmp_path, mlflow_client
):
    done = audit("--limit", 60, "--method", "exact", "--method", "hotflip")
    assert done.returncode == 0 and "of 60 texts right" in done.stdout
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    rows = read_lines(tmp_path / "out" / "examples.jsonl")
    assert (result["format"], result["examples"], result["delta"], len(rows)) == (1, 60, 2, 60)
    assert result["accuracy"]["lower"] == sum(row["verdict"] == "certified" for row in rows) / 60
    assert list(result["methods"]["exact"]["accuracy"]) == ["1", "2"]
    texts = textward.load_data("sample").texts
    assert all(texts[row["index"]] == row["text"] for row in rows)

    broken = [row for row in rows if row["verdict"] == "broken"]
    (tmp_path / "w.jsonl").write_text("\n".join(json.dumps({"text": r["witness"]}) for r in broken))
    assert (
        cli(
            "predict", trained, "--data", tmp_path / "w.jsonl", "--out", tmp_path / "p.jsonl"
        ).returncode
        == 0
    )
    replayed = read_lines(tmp_path / "p.jsonl")
    assert broken and [it["text"] for it in replayed] == [row["witness"] for row in broken]
    assert all(it["prediction"] != row["label"] for it, row in zip(replayed, broken, strict=True))

    experiment = mlflow_client.get_experiment_by_name("audits").experiment_id
    run = mlflow_client.search_runs([experiment])[0]
    assert run.data.metrics["test/proven_accuracy"] == result["accuracy"]["lower"]
    assert len(mlflow_client.list_artifacts(run.info.run_id, "audit")) == 3


def test_insertions_deletions_and_swaps_need_no_table(audit, tmp_path):
    threat = ("--insert", "xy", "--delete", "--swap", "--delta", 1)
    assert audit("--no-track", "--limit", 10, threat=threat).returncode == 0
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (result["threat"]["name"], list(result["methods"])) == ("insert+delete+swap", ["exact"])


def test_a_finished_result_stays_unless_forced(audit, tmp_path):
    assert audit("--no-track", "--limit", 5).returncode == 0
    refused = audit("--no-track", "--limit", 6)
    assert refused.returncode == 2 and "--force" in refused.stderr
    assert len(read_lines(tmp_path / "out" / "examples.jsonl")) == 5
    assert audit("--no-track", "--limit", 6, "--force").returncode == 0
    assert len(read_lines(tmp_path / "out" / "examples.jsonl")) == 6


def test_labels_that_the_model_lacks_are_cured_by_a_map(audit, tmp_path):
    (tmp_path / "d.csv").write_text("said,stars\ngreat,5\nawful,1\n")
    options = ["--no-track", "--text-column", "said", "--label-column", "stars"]
    refused = audit(*options, data=tmp_path / "d.csv")
    assert refused.returncode == 2 and "'5', which the model lacks" in refused.stderr
    mapped = audit(*options, "--label-map", "5=positive,1=negative", data=tmp_path / "d.csv")
    assert mapped.returncode == 0
    assert {row["prediction"] for row in read_lines(tmp_path / "out" / "examples.jsonl")} <= {
        "5",
        "1",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--limit", 0], "limit cannot be 0"),
        (["--max-queries", -1], "max_queries cannot be -1"),
        (["--workers", 0], "workers cannot be 0"),
        (["--seed", -1], "seed cannot be -1"),
        (["--split", "test"], "lone file"),
        (["--method", "exat"], "Did you mean 'exact'?"),
        (["--label-map", "5"], "DATA_LABEL=MODEL_LABEL"),
    ],
)
def test_bad_options(audit, tmp_path, options, message):
    done = audit(*options)
    assert done.returncode == 2 and message in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_tracking_store_that_fails_is_named_without_its_password(audit, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "nosuchscheme://user:hunter2@localhost/db")
    done = audit()
    assert done.returncode == 2 and "--no-track" in done.stderr and "hunter2" not in done.stderr


def test_users_text_stays_text(audit, trained, tmp_path):
    model = textward.load_model(trained)
    texts = [
        f"<script>alert(1)</script> \x1b[31m {text}" for text in textward.load_data("sample").texts
    ]
    lines = (
        json.dumps({"text": t, "label": p})
        for t, p in zip(texts, model.predict(texts), strict=True)
    )
    (tmp_path / "d.jsonl").write_text("\n".join(lines))
    table = tmp_path / "<img>$x$\x1b.tsv"
    table.write_text("e\t<\no\t&\n")
    done = audit("--no-track", data=tmp_path / "d.jsonl", threat=("--threat", table, "--delta", 5))
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;script&gt;" in page and "&lt;img&gt;$x$" in page and "<ins>&" in page
    assert not any(raw in page for raw in ("<script", "<img", "\x1b"))
    assert "<img>$x$\\x1b.tsv" in done.stdout


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "textward", "audit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "--max-queries" in done.stdout and "typer" in imported
    assert not imported & {"torch", "ray", "mlflow", "numpy"}


def test_every_public_name_resolves():
    assert all(getattr(textward, name) for name in textward.__all__)


def test_the_ui_names_a_port_that_is_taken(audit, cli):
    assert audit("--limit", 5).returncode == 0
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in cli("ui", "--port", taken.getsockname()[1]).stderr
