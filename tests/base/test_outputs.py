"""textward replaces only what it wrote, only with --force, and only by something whole."""

import json
import resource
import shutil
import signal
import tempfile
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

import textward
from builders import LABELS, RELEASE, TOY_SCORES, small_spec, toy_model
from textward import Dataset, InputError, RunError, Threat
from textward.base.progress import Progress
from textward.evaluation.results import read_result
from textward.reports import pages
from textward.verifiers import enumeration

DATA = Dataset.of(["good good film", "good film", "bad plot"], ["positive", "positive", "negative"])
SUITE = {"data": "sample", "threat": {"table": "keyboard_one", "delta": 1}, "audit": {"limit": 5}}


def audit(out, delta=1, data=DATA, **options):
    threat = {"good": ["okay"]}
    return textward.audit(toy_model(), data, threat, delta, out=out, track=False, **options)


def contents(folder):
    return {it.relative_to(folder): it.read_bytes() for it in folder.rglob("*") if it.is_file()}


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("the user's own")
    return path


@pytest.fixture
def commands(trained):
    return {
        "audit": audit,
        "train": lambda out, **more: textward.train(small_spec(), out, track=False, **more),
        "compare": lambda out, **more: textward.compare(RELEASE / "audit", out, **more),
        "sweep": lambda out, **more: textward.sweep(small_spec(), out, track=False, **more),
        "check": lambda out, **more: textward.check(
            trained, SUITE, out.parent / "b", update_baseline=True, out=out, track=False, **more
        ),
        "baseline": lambda out, force: textward.check(
            trained, SUITE, out, update_baseline=True, track=False
        ),
    }


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("audit", "result.json"),
        ("audit", "report.html"),
        ("check", "junit.xml"),
        ("baseline", "examples.jsonl"),
        ("train", "reproduce.yaml"),
        ("train", "model/weights.bin"),
        ("train", "held_out/validation.jsonl"),
        ("compare", "tables/leaderboard.tex"),
        ("sweep", "summary.json"),
        ("sweep", "none"),
        ("sweep", "none/model/config.json"),
    ],
)
def test_not_even_force_replaces_a_users_file(commands, command, name, tmp_path):
    before = {Path(name): plant(tmp_path / "out" / name).read_bytes()}
    with pytest.raises(InputError, match=name.partition("/")[0]):
        commands[command](tmp_path / "out", force=True)
    assert contents(tmp_path / "out") == before


@pytest.mark.parametrize("manifest", [True, False])
@pytest.mark.parametrize(
    ("command", "released"),
    [("audit", "check"), ("train", "trainings/siena"), ("compare", "comparison")],
)
def test_force_replaces_a_whole_result_and_leaves_the_rest(
    commands, command, released, manifest, tmp_path
):
    out, run = tmp_path / "out", commands[command]
    run(tmp_path / "fresh")
    shutil.copytree(tmp_path / "fresh" if manifest else RELEASE / released, out)
    mine = [plant(it / "notes.txt") for it in [out, *filter(Path.is_dir, out.iterdir())]]
    before = contents(out)
    with pytest.raises(InputError, match="--force"):
        run(out)
    assert contents(out) == before
    run(out, force=True)
    assert contents(out).keys() == contents(tmp_path / "fresh").keys() | {
        it.relative_to(out) for it in mine
    }


def test_a_file_that_the_user_has_changed_is_theirs(tmp_path):
    audit(tmp_path)
    plant(tmp_path / "report.html")
    with pytest.raises(InputError, match=r"report\.html, or it has changed"):
        audit(tmp_path, force=True)


def test_a_sweep_does_not_take_a_trained_models_folder(commands, tmp_path):
    commands["train"](tmp_path / "none")
    with pytest.raises(InputError, match=r"training\.json exists"):
        commands["sweep"](tmp_path)


def test_a_manifest_cannot_name_files_outside_its_folder(tmp_path):
    audit(tmp_path / "out")
    shutil.copy(tmp_path / "out" / "report.html", tmp_path / "kept.html")
    (manifest,) = (tmp_path / "out").glob(".*")
    listed = json.loads(manifest.read_text())
    listed["files"]["../kept.html"] = listed["files"]["report.html"]
    manifest.write_text(json.dumps(listed))
    audit(tmp_path / "out", force=True)
    assert (tmp_path / "kept.html").exists()


def test_no_command_writes_over_its_input(commands, cli, tmp_path):
    commands["train"](tmp_path)
    audit(tmp_path)
    model, predicted = tmp_path / "model", tmp_path / "p.jsonl"
    assert cli("predict", model, "--data", "sample", "--out", predicted).returncode == 0
    before, again = contents(tmp_path), {"force": True, "track": False}
    for attempt in (
        lambda: audit(tmp_path, data=textward.load_data(tmp_path / "examples.jsonl"), force=True),
        lambda: textward.train(tmp_path / "reproduce.yaml", tmp_path, **again),
        lambda: textward.patch(model, "sample", tmp_path, **again),
    ):
        with pytest.raises(InputError, match="this command's input"):
            attempt()
    assert (
        "input" in cli("predict", model, "--data", predicted, "--out", predicted, "--force").stderr
    )
    assert contents(tmp_path) == before


@pytest.mark.parametrize("command", ["predict", "init", "counter-fit"])
def test_a_lone_file_is_replaced_only_if_that_command_wrote_it(command, trained, cli, tmp_path):
    (tmp_path / "v.txt").write_text("up 1 2\ndown 2 1\nhigh 3 1\n")
    (tmp_path / "s.tsv").write_text("up\thigh\n")
    lists = ("--synonyms", tmp_path / "s.tsv", "--antonyms", tmp_path / "s.tsv")
    arguments = {
        "predict": (trained, "--data", "sample"),
        "init": ("sample",),
        "counter-fit": (tmp_path / "v.txt", *lists),
    }[command]

    def run(name, *flags):
        return cli(command, *arguments, "--out", tmp_path / name, *flags)

    assert [run("a").returncode, run("a").returncode, run("a", "--force").returncode] == [0, 2, 0]
    mine = plant(tmp_path / "b")
    assert "did not write" in run("b", "--force").stderr and mine.read_text() == "the user's own"


@contextmanager
def files_end_at(size):
    """As on a full disk, the kernel refuses to write more."""
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.SIG_IGN
    handler = signal.signal(signal.SIGXFSZ, handler)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


@pytest.mark.parametrize("room", [10, 30_000])
def test_the_old_result_outlasts_a_full_disk(room, tmp_path):
    audit(tmp_path)
    before, many = contents(tmp_path), Dataset.of(["fine film"] * 200, ["positive"] * 200)
    with pytest.raises(RunError, match="Cannot write"), files_end_at(room):
        audit(tmp_path, data=many, force=True)
    assert contents(tmp_path).items() >= before.items()
    assert audit(tmp_path, data=many, force=True).rows == read_result(tmp_path).rows


@pytest.mark.parametrize("moves", range(8))
def test_the_old_result_is_put_back_if_the_exchange_is_interrupted(moves, tmp_path):
    audit(tmp_path)
    before, real, calls = contents(tmp_path), shutil.move, iter(range(99))

    def move(source, target):
        if next(calls) == moves:
            raise KeyboardInterrupt
        real(source, target)

    with patch.object(shutil, "move", move), pytest.raises(KeyboardInterrupt):
        audit(tmp_path, delta=2, force=True)
    assert contents(tmp_path).items() >= before.items()
    assert audit(tmp_path, delta=2, resume=True).delta == read_result(tmp_path).delta == 2


class During(Progress):
    """Calls a function at every step of every bar."""

    def __init__(self, action):
        self.action = action

    def bar(self, description, total):
        return nullcontext(lambda amount: self.action())


def test_a_second_run_in_a_folder_is_refused_and_harms_nothing(commands, tmp_path):
    refused = []

    def intrude():
        for name in ("audit", "train", "compare", "sweep", "baseline"):
            with pytest.raises(InputError, match="Another run is writing"):
                commands[name](tmp_path, force=True)
            refused.append(name)

    assert audit(tmp_path, progress=During(intrude)).rows == read_result(tmp_path).rows
    assert refused


def function_of(scores):
    return lambda texts: [[0, sum(scores.get(it, 0) for it in text.split())] for text in texts]


WEAKER = TOY_SCORES | {"okay": -9.0}  # the same on every original
TEXTS = [f"{'good ' * (2 + n % 3)}{'fine ' * (n % 4)}film" for n in range(8)]
CHOICES = {
    "model": [toy_model(), toy_model(WEAKER), function_of(TOY_SCORES), function_of(WEAKER)],
    "data": [Dataset.of(texts, ["yes"] * 8) for texts in (TEXTS, TEXTS[::-1])],
    "label_map": [{"yes": "positive"}, {"yes": "negative"}],
    "threat": [
        Threat({"good": ["okay", "fine"]}, 2),
        Threat({"good": ["fine", "okay"]}, 2),
        Threat({"good": ["fine", "bad"]}, 2),
        Threat({"good": ["okay", "fine"]}, 1),
    ],
    "methods": [["enumerate"], ["greedy", "enumerate"]],
    "max_queries": [100, 3],
}


class OneFolder(RuleBasedStateMachine):
    """Audits, interruptions, --resume, --force and changes of the inputs, in any order."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.inputs = {name: values[0] for name, values in CHOICES.items()}
        self.planted = [plant(self.folder / "notes.txt")]
        self.finished = None  # the rows of the result that the folder should hold
        self.interrupted = None  # the inputs of the run that it should be able to resume

    def run(self, **options):
        return textward.audit(**self.inputs, labels=LABELS, track=False, **options)

    @rule(name=st.sampled_from(["model", "model", *CHOICES]), at=st.integers(0, 3))
    def change(self, name, at):
        self.inputs[name] = CHOICES[name][at % len(CHOICES[name])]

    @rule(name=st.sampled_from([".checkpoints/a", "model/config.json", "tables/a.tex", ".lock"]))
    def add_a_file(self, name):
        self.planted.append(plant(self.folder / name))

    @rule(steps=st.integers(0, 8), flag=st.sampled_from(["force", "force", "resume", None]))
    def interrupt(self, steps, flag):
        left = iter(range(steps))

        def step():
            if next(left, None) is None:
                raise KeyboardInterrupt

        with suppress(KeyboardInterrupt):
            self.attempt(flag, During(step))

    @rule(flag=st.sampled_from(["resume", "resume", "force", None]))
    def finish(self, flag):
        self.attempt(flag, Progress())

    def attempt(self, flag, progress):
        must_run = flag == "force" or not (self.finished or self.interrupted)
        must_run |= flag == "resume" and self.interrupted == self.inputs
        try:
            result = self.run(out=self.folder, progress=progress, **{flag: True} if flag else {})
        except InputError:
            assert not must_run
            return
        except KeyboardInterrupt:
            self.interrupted = dict(self.inputs)
            raise
        assert must_run or (flag == "resume" and self.interrupted)
        fresh = self.run()
        assert (result.rows, result.by_delta) == (fresh.rows, fresh.by_delta)
        self.finished, self.interrupted = (self.folder / "examples.jsonl").read_text(), None
        assert read_result(self.folder).by_delta == fresh.by_delta

    @invariant()
    def nothing_is_lost(self):
        assert all(it.read_text() == "the user's own" for it in self.planted)
        assert (
            self.finished is None or (self.folder / "examples.jsonl").read_text() == self.finished
        )

    def teardown(self):
        shutil.rmtree(self.folder)


def test_any_history_of_a_folder_gives_a_fresh_runs_result(monkeypatch):
    monkeypatch.setattr(enumeration, "_JOB", 8)  # many jobs, so that interruptions fall among them
    monkeypatch.setattr(enumeration, "_FIRST_RANGE", 2)
    monkeypatch.setitem(pages._PAGES.globals, "plots", lambda *_: [])  # most of a run's time
    OneFolder.TestCase.settings = settings(
        max_examples=settings().max_examples // 5, stateful_step_count=20, phases=[Phase.generate]
    )
    OneFolder.TestCase().runTest()
