"""`textward init`."""

import pytest

from builders import delimited
from textward.base.progress import SILENT
from textward.spec.loading import load_spec
from textward.training.plan import make_plan
from textward_search_spaces import default_space

ODD = 'no: {x} # "é"\x1b\u2028'


@pytest.mark.parametrize(
    ("word", "threat"), [("film", "keyboard_one"), ("фильм", "delete+swap")], ids=["latin", "other"]
)
def test_the_spec_fits_the_file_whatever_its_names(word, threat, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(f"{word} {at}", ["null", f"a\nb: {ODD}"][at % 2]) for at in range(40)]
    (tmp_path / f"{ODD}.csv").write_text(delimited(rows, (f"said {ODD} x", "1.0")))
    done = cli("init", f"{ODD}.csv", "--header", "--out", "specs/first.yaml")
    assert done.returncode == 0 and "sweep specs/first.yaml" in done.stdout
    monkeypatch.chdir("/")
    plan = make_plan(*load_spec(tmp_path / "specs" / "first.yaml"), default_space, SILENT)
    assert (plan.threat.name, plan.provable, plan.notes) == (threat, True, [])
    assert len(plan.studies[0].splits.train) == 32


def test_nothing_is_overwritten_or_written_for_data_that_cannot_train(cli, tmp_path):
    (tmp_path / "d.csv").write_text("text,label\na,1\nb,1\n")
    spec = tmp_path / "spec.yaml"
    assert "second class" in cli("init", tmp_path / "d.csv", "--out", spec).stderr
    assert "Name the data" in cli("init", "--out", spec).stderr and not spec.exists()
    assert cli("init", "--data", "sample", "--out", spec).returncode == 0
    assert "--force" in cli("init", "sample", "--out", spec).stderr
