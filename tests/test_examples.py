import json
import re
import runpy
import shutil
import sys
from pathlib import Path

import pytest
import yaml

import textward
from builders import small_spec
from textward.base.progress import SILENT
from textward.spec.loading import load_spec
from textward.training.plan import make_plan
from textward_search_spaces import default_space

EXAMPLES = Path(__file__).parent.parent / "examples"


def plan_of(name):
    return make_plan(*load_spec(EXAMPLES / name), default_space, SILENT)


@pytest.mark.parametrize(
    "name",
    sorted(
        str(it.relative_to(EXAMPLES))
        for it in [*EXAMPLES.glob("*.yaml"), *EXAMPLES.glob("papers/*.yaml")]
    ),
)
def test_every_example_is_a_valid_spec_on_real_data(
    real_data, name, trained, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for made_earlier in ("bert", "roberta"):
        shutil.copytree(trained, tmp_path / "runs" / made_earlier / "model")
    plan = plan_of(name)
    assert plan.provable or "siena" in name or "smoothing" in name
    # The published splits share a few texts, and that is all that may be wrong.
    assert all(re.match(r"\d\d? of [\d,]+ (validation )?texts are among", it) for it in plan.notes)


@pytest.mark.parametrize("name", ["curves_sst_char.yaml", "compute_sst_char.yaml"])
def test_the_figures_train_the_models_of_table_1(real_data, name):
    def recipes(plan):
        params = {study.template.name: study.template.recipe({}).params() for study in plan.studies}
        return {k: it | {"train_delta": it.get("train_delta") or 3} for k, it in params.items()}

    figure, table = (
        recipes(plan_of(f"papers/{name}")),
        recipes(plan_of("papers/table1_sst_char.yaml")),
    )
    assert figure.items() <= table.items()


def test_a_short_exact_training_on_sst2_is_far_more_robust_than_none(real_data, tmp_path):
    spec, _ = load_spec(EXAMPLES / "quickstart.yaml")
    proven = {}
    for defense in ({"kind": "exact", "ramp": 0.2}, {"kind": "none"}):
        training = {**spec.training, "steps": 1500, "evaluations": 1}
        short = {**spec.model_dump(), "training": training, "defenses": [defense]}
        model = textward.train(short, tmp_path / defense["kind"], track=False).model
        result = textward.audit(model, "sst2", "keyboard_one", 3, split="validation", track=False)
        assert result.verdicts["unknown"] == 0 and result.accuracy.clean > 0.6  # chance is 0.51
        proven[defense["kind"]] = result.accuracy.lower
    assert proven["exact"] > proven["none"] + 0.25


def test_the_compute_table_agrees_with_real_enumeration(trained, tmp_path, monkeypatch, capsys):
    def audit(*methods, **options):
        return textward.audit(
            trained, "sample", "keyboard_one", 2, methods=methods, track=False, **options
        )

    audit("hotflip", "ibp", "exact", out=tmp_path)
    enumerated = audit("enumerate", max_queries=1000).accuracy.lower
    printed = {}
    for table in ("table1", "curves", "compute"):
        monkeypatch.setattr(sys, "argv", ["tables.py", table, str(tmp_path)])
        runpy.run_path(str(EXAMPLES / "papers" / "tables.py"), run_name="__main__")
        printed[table] = capsys.readouterr().out.splitlines()[-1].split(" | ")
    assert 0 < enumerated < 1 and printed["compute"][2] == f"{100 * enumerated:.1f}"
    assert printed["table1"][4].split()[0] == printed["curves"][-1].split("**")[1]


def test_the_index_of_tables_runs_every_spec():
    tables = yaml.safe_load((EXAMPLES / "papers" / "index.yml").read_text())["tables"].values()
    steps = [step for it in tables for step in [*it.get("needs", ()), *it["rows"]]]
    named = {step[key] for step in steps for key in ("train", "sweep") if key in step}
    assert named == {"../hardening/ag_news", *(it.stem for it in EXAMPLES.glob("papers/*.yaml"))}


def test_a_table_is_printed_beside_the_papers_and_is_not_run_twice(tmp_path, monkeypatch, capsys):
    for script in ("run.py", "tables.py"):
        shutil.copy(EXAMPLES / "papers" / script, tmp_path)
    audit = {
        "data": "sample",
        "threat": "keyboard_one",
        "delta": 1,
        "methods": ["greedy"],
        "limit": 10,
    }
    rows = [{"audit": {"none": "tiny/model"}, "out": "audits", "track": False, **audit}]
    table = {
        "title": "",
        "print": "attacks",
        "needs": [{"train": "tiny"}],
        "rows": rows,
        "paper": {"none": 12},
    }
    (tmp_path / "index.yml").write_text(yaml.safe_dump({"tables": {"one": table}}))
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(small_spec()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "argv", ["run.py"])
    written, stamps = tmp_path / "runs/papers/audits/none/result.json", set()
    for _ in range(2):
        runpy.run_path("run.py", run_name="__main__")
        stamps.add(written.stat().st_mtime_ns)
        left = f"{100 * json.loads(written.read_text())['any_attack']:.1f}"
        assert capsys.readouterr().out.endswith(f"| {left} | {left} | 12 |\n")
    assert len(stamps) == 1
