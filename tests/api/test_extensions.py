"""Defenses, attacks and models from another package."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import numpy as np
import pytest
from torch import nn

import textward
from builders import LABELS, small_spec
from textward import InputError
from textward.extend import (
    Attack,
    Defense,
    Edit,
    Settings,
    SymbolicModel,
    SymbolicSettings,
    TextWrapper,
    Verifier,
    WrappingDefense,
)
from textward.models.storage import read_model
from textward.models.symbolic.conv import ConvModel
from textward.testing import DefenseContract, VerifierContract


class Summing(SymbolicModel):
    kind, schema = "summing", SymbolicSettings

    def add_layers(self, size):
        self.output = nn.Linear(size, len(self.labels))

    def features(self, embedded):
        return ((embedded.vectors + 1) * embedded.mask[:, :, None]).sum(1)

    def last_layer(self):
        return self.output


class Unmasked(Summing):
    def features(self, embedded):
        return (embedded.vectors + 1).sum(1)


class Buffered(Summing):
    def add_layers(self, size):
        super().add_layers(size)
        self.norm = nn.BatchNorm1d(size)


class Altered(ConvModel):
    kind = "altered"


class Idle(Defense):
    kind, schema = "idle", SymbolicSettings
    search: ClassVar = {}


class Cheat(Attack):
    name = "cheat"

    def search(self, target):
        yield from target.explore([(Edit(0, len(target.text), it),) for it in ("superb", "awful")])


class Impostor(Cheat):
    name = "exact"


class Boaster(Verifier):
    name = "boaster"

    def radius(self, space, label):
        return space.delta


class Overreacher(Boaster):
    def radius(self, space, label):
        return space.delta + 1


class Timid(Boaster):
    def radius(self, space, label):
        return 0


class Peeking(TextWrapper):
    kind = "peeking"

    def rewrite(self, texts):
        return [text + "!" * len(texts) for text in texts]


class PeekingDefense(WrappingDefense):
    kind, schema, wrapper = "peeking", Settings, Peeking


def spec_with(model="Summing", defense="none", **changes):
    return small_spec(
        model={"kind": f"{__name__}:{model}", "embedding": 4},
        defenses=[defense],
        search={"max_queries": 0},
        **changes,
    )


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (spec_with("Unmasked"), "Mask the padding"),
        (spec_with("Buffered"), "norm.num_batches_tracked in a buffer"),
        (spec_with("Altered"), "builds on a model with a verifier"),
        (spec_with("Cheat"), "Subclass textward.extend.SymbolicModel"),
        (spec_with("Absent"), "Cannot import the model kind"),
        (spec_with(defense=f"{__name__}:Idle"), r"has no method loss\(\)"),
        (spec_with(defense="nowhere.module:Class"), "No module named 'nowhere'"),
        (spec_with(audit={"methods": [f"{__name__}:Impostor"]}), "a `name` of its own"),
    ],
)
def test_what_would_give_wrong_figures_is_refused(spec, message, tmp_path):
    with pytest.raises(InputError, match=message):
        textward.train(spec, tmp_path, track=False)


def test_an_attack_that_leaves_the_threat_is_caught(trained):
    with pytest.raises(textward.RunError, match=r"cheat edited .* outside the threat"):
        textward.audit(
            trained, "sample", "keyboard_one", 1, methods=[f"{__name__}:Cheat"], track=False
        )


def test_a_saved_model_imports_nothing_unless_trusted(tmp_path, monkeypatch):
    trained = textward.train(spec_with(), tmp_path, track=False)
    config = tmp_path / "model" / "config.json"
    config.write_text(config.read_text().replace(__name__, "stranger"))
    (tmp_path / "stranger.py").write_text(f"from {__name__} import Summing")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="needs the class stranger:Summing"):
        read_model(tmp_path / "model")
    with pytest.raises(InputError, match="needs the class stranger:Summing"):
        textward.train(small_spec(model={"from": str(config.parent)}), tmp_path / "on", track=False)
    assert "stranger" not in sys.modules
    assert read_model(tmp_path / "model", True).fingerprint() == trained.model.fingerprint()


@pytest.mark.servers
def test_installed_from_git_with_the_example_package_it_runs_their_sweep(tmp_path):
    """pip builds a wheel from the clone, so files that the wheel lacks are missed here."""
    root, clone, site = Path(__file__).parents[2], tmp_path / "clone", tmp_path / "site"
    git = ["git", f"--git-dir={clone}", f"--work-tree={root}", "-c", "user.name=test"]
    subprocess.run(["git", "init", "-q", "--bare", clone], check=True)
    subprocess.run([*git, "add", "."], check=True, cwd=root)
    subprocess.run([*git, "-c", "user.email=", "commit", "-qm", "test"], check=True, cwd=root)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    example = root / "examples" / "extension"
    subprocess.run([*pip, "--no-index", "-t", site, f"git+{clone.as_uri()}", example], check=True)
    env = os.environ | {"PYTHONPATH": str(site)}
    sweep = ["sweep", example / "spec.yaml", "--out", "out", "--no-track"]
    subprocess.run([site / "bin" / "textward", *sweep], check=True, cwd=tmp_path, env=env)
    where = [sys.executable, "-c", "import textward; print(textward.__file__)"]
    assert str(site) in subprocess.check_output(where, cwd=tmp_path, env=env, text=True)
    none, smoothing, unleet = json.loads((tmp_path / "out" / "summary.json").read_text())[
        "defenses"
    ]
    assert (smoothing["name"], smoothing["trials"], none["architecture"]) == ("smoothing", 2, "bag")
    assert 0 < smoothing["params"]["amount"] < 0.4 and smoothing["test"]["clean"] > 0.6
    saved = json.loads((tmp_path / "out" / unleet["model"] / "config.json").read_text())
    assert saved["model"]["kind"] == "unleet"  # an entry point, which loads without trust
    methods = json.loads((tmp_path / "out" / none["audit"] / "result.json").read_text())["methods"]
    assert 0 < methods["left_to_right"]["broken"] <= methods["enumerate"]["broken"]


def test_a_foreign_verifier_is_named_in_the_result_and_held_to_witnesses(trained):
    def audit(*names):
        methods = [f"{__name__}:{it}" if it.istitle() else it for it in names]
        return textward.audit(trained, "sample", "keyboard_one", 2, methods=methods, track=False)

    assert any("boaster is another package's verifier" in it for it in audit("Boaster").warnings)
    with pytest.raises(textward.RunError, match=r"boaster certified .* but hotflip broke it"):
        audit("Boaster", "hotflip")
    with pytest.raises(textward.RunError, match="gave the radius 3"):
        audit("Overreacher")


def test_no_verifier_serves_a_random_model():
    def noisy(texts):
        return np.random.default_rng().random((len(texts), 2))

    options = {"labels": LABELS, "methods": [f"{__name__}:Boaster"], "track": False}
    with pytest.raises(InputError, match="the model is random"):
        textward.audit(noisy, "sample", "keyboard_one", 1, **options)


@pytest.mark.parametrize(("name", "fault"), [("Boaster", "The witness is"), ("Timid", "nothing")])
def test_the_verifier_contract_catches_faults(name, fault, trained, tmp_path):
    class Contract(VerifierContract):
        method, threat = f"{__name__}:{name}", textward.Threat("keyboard_one", 1)

        def model(self, folder):
            return textward.load_model(trained)

    with pytest.raises(AssertionError, match=fault):
        Contract().test_it_proves_something_and_nothing_false(tmp_path)


def test_the_defense_contract_catches_a_wrapper_that_reads_its_batch(tmp_path):
    class Contract(DefenseContract):
        entry: ClassVar = {"kind": f"{__name__}:PeekingDefense"}

    with pytest.raises(AssertionError, match="depend on its batch"):
        Contract().test_scores_are_finite_and_do_not_depend_on_other_texts(tmp_path)
