"""Rows that wait on disk, and audits in parts, against the same done whole and in memory."""

import io
import pickle
from pathlib import Path
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import textward
from builders import audit_with, delimited, worlds
from textward import Dataset, InputError
from textward.base import spool
from textward.base.files import fingerprint
from textward.base.text_files import TextFile
from textward.evaluation import audit


@given(st.lists(st.text(max_size=3), max_size=20), st.integers(0, 20), st.slices(20))
def test_a_spool_equals_a_list(items, first, part):
    with patch.object(spool, "PAGE", 3):
        spooled = spool.Spool(items[:first])
        spooled.extend(items[first:])
        assert list(spooled) == items == spooled and spooled[part] == items[part]
        assert [spooled[-at - 1] for at in range(len(spooled))] == items[::-1]
        assert pickle.loads(pickle.dumps(spooled)) == items and spooled != [*items, ""]


def test_a_spool_hashes_as_its_list_does():
    for size in (0, 1, spool.PAGE, 2 * spool.PAGE + 1):
        items = [f"é{at}" for at in range(size)]
        assert fingerprint(spool.Spool(items), None) == fingerprint(items, None)


@given(st.text("ab\r\né🙂\u2028"), st.sampled_from(["utf-8", "utf-16"]), st.integers(1, 9))
def test_lines_do_not_depend_on_where_the_blocks_end(text, encoding, size):
    raw = text.encode(encoding)
    blocks = [raw[at : at + size] for at in range(0, len(raw), size)]
    lines = TextFile(Path(), lambda: blocks, encoding).lines()
    assert list(lines) == list(io.StringIO(text, newline=""))


def test_a_long_file_is_checked_to_its_last_line(tmp_path):
    rows = [(f"text number {at} {'.' * 40}", "ab"[at % 2]) for at in range(30_000)]
    path, content = tmp_path / "d.csv", delimited(rows)
    path.write_bytes((content + delimited([("café", "a")])).encode("cp1252"))
    data = textward.load_data(path)
    assert list(zip(data.texts, data.labels, strict=True)) == [*rows, ("café", "a")]
    assert data.reading["skipped"] == [{"line": 30_002, "reason": "repeats the header"}]
    for ending, message in {
        b"a,b,c": "3 fields",
        b"a,": "no label",
        b"\xc3\xa9,\xc3": "not",
    }.items():
        path.write_bytes(content.encode() + ending)
        with pytest.raises(InputError, match=f"line 30002: {message}"):
            textward.load_data(path)


def timeless(result):
    summary = result.summary() | {"setup_seconds": 0, "cost": {}}  # a part shares its passes
    return summary | {"methods": {k: it | {"seconds": 0} for k, it in summary["methods"].items()}}


@settings(max_examples=40)
@given(
    worlds(hidden=((), (3,))),
    st.sampled_from([(), ("hotflip", "ibp", "random")]),
    st.integers(1, 2),
)
def test_an_audit_in_parts_equals_the_whole(world, methods, size):
    data = Dataset.of(world.texts, ["A", *world.model.predict(world.texts[1:])])
    whole = audit_with(world.model, data, world.threat, *methods, max_queries=20)
    with patch.object(audit, "PART", size):
        parted = audit_with(world.model, data, world.threat, *methods, max_queries=20)
    assert parted.rows == whole.rows and timeless(parted) == timeless(whole)
