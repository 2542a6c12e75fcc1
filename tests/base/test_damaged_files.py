"""A stored file that was cut, emptied or garbled is named in an InputError, or does no harm."""

import json
import random
import shutil

import numpy as np
import pytest

import textward
from builders import CONV, EXPECTED, RELEASE, read_lines
from textward import InputError
from textward.cluster.checkpoints import CheckpointStore
from textward.models.storage import save_model


def damaged_forms(content):
    rng = random.Random(0)
    yield from (b"", content[: len(content) // 2], rng.randbytes(len(content)))
    yield from (b"[]", b"{}", b"null", b'{"format": 1}', b"[" * 100_000)
    for _ in range(12):
        at = rng.randrange(len(content))
        yield content[:at] + bytes([content[at] ^ 1 << rng.randrange(8)]) + content[at + 1 :]


def assert_named(folder, pattern, use):
    """Damage each file in turn. Yields the path and what `use` gave wherever it still worked."""
    for path in sorted(it for it in folder.rglob(pattern) if it.is_file()):
        whole = path.read_bytes()
        for content in damaged_forms(whole):
            path.write_bytes(content)
            try:
                yield path, use()
            except InputError as error:
                assert path.name in str(error), (path, content[:50])
        path.write_bytes(whole)


@pytest.mark.parametrize("kind", ["conv", "siena", "transformer"])
def test_a_model_notices_any_change_but_to_its_config(kind, tmp_path):
    model = textward.load_model(RELEASE / "trainings" / kind / "model")
    model.trained_on = np.arange(3, dtype=np.uint64)
    save_model(model, tmp_path / "m")
    opened = assert_named(tmp_path / "m", "*", lambda: textward.load_model(tmp_path / "m"))
    assert {path.name for path, _ in opened} <= {"config.json", "checksums.json"}


def test_a_released_model_names_its_damaged_file(tmp_path):
    shutil.copytree(CONV, tmp_path / "m")
    for pattern in ("*.json", "*.safetensors"):
        for _, model in assert_named(
            tmp_path, pattern, lambda: textward.load_model(tmp_path / "m")
        ):
            assert model.scores(["a"]).shape == (1, 2)


def test_a_sweep_and_its_audits(tmp_path):
    shutil.copytree(RELEASE / "sweep", tmp_path / "s")
    for pattern in ("summary.json", "none/audit/*.json*"):
        for _, groups in assert_named(
            tmp_path / "s", pattern, lambda: textward.compare(tmp_path / "s")
        ):
            assert [entry.result.examples for it in groups for entry in it.entries] == [10, 10]
            assert all(group.summary()["subject"] for group in groups)


def test_a_journal(tmp_path):
    from test_outputs import During, audit

    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        audit(tmp_path / "a", progress=During(stop))

    def resume():
        shutil.rmtree(tmp_path / "b", ignore_errors=True)
        return audit(shutil.copytree(tmp_path / "a", tmp_path / "b"), resume=True)

    fresh = audit(None).rows
    assert all(it.rows == fresh for _, it in assert_named(tmp_path / "a", ".progress*", resume))


def test_a_checkpoint(tmp_path):
    shelf, files = (
        CheckpointStore(str(tmp_path)),
        {"fit.json": b"{}" * 50, "state": bytes(range(200))},
    )
    shelf.put("trial", files)
    assert all(it == files for _, it in assert_named(tmp_path, "*", lambda: shelf.get("trial")))
    with pytest.raises(InputError, match="other is damaged or missing"):
        shelf.get("other", required=True)


def test_fields_that_this_release_does_not_know_are_passed_over(tmp_path):
    folder = shutil.copytree(RELEASE / "baseline", tmp_path / "baseline")
    stored, new = json.loads((folder / "result.json").read_text()), {"later": [1]}
    for part in (stored, stored["accuracy"], stored["by_delta"]["1"], stored["methods"]["exact"]):
        part |= new
    (folder / "result.json").write_text(json.dumps(stored))
    rows = [json.dumps(row | new) for row in read_lines(folder / "examples.jsonl")]
    (folder / "examples.jsonl").write_text("\n".join(rows))
    assert textward.check(CONV, EXPECTED["suite"], folder, track=False).passed
