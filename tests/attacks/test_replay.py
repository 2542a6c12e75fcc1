"""Texts that were attacked elsewhere, as people save them."""

import json

import pytest

import textward
from builders import delimited, positive, toy_model, workbook
from textward import InputError

DATA = positive("good film ", "good, fine good", "fine", "good good good")
PAIRS = [
    ("good film", "okay film"),
    ("good, fine good", "bad, fine bad"),
    ("fine", "good"),
    ("good good good", "bad bad bad"),
    ("not audited", "bad"),
]
LOG = [
    ("[[good]] film", "[[okay]] film", 0.1, "Successful"),
    ("[[good]], fine [[good]]", "[[bad]], fine [[bad]]", 0.1, "Successful"),
    ("[[fine]]", "[[good]]", 0.2, "Failed"),
    *((*it, 0.3, "Successful") for it in PAIRS[3:]),
]
FILES = {
    "log.csv": delimited(LOG, ("original_text", "perturbed_text", "original_score", "result_type")),
    "plain.tsv": delimited(PAIRS, None, delimiter="\t"),
    "titled.csv": "My attacks\n\n"
    + delimited([it[::-1] for it in PAIRS], ("Changed", "ORIGINAL"), delimiter=";"),
    "lines.jsonl": "\n".join(
        json.dumps({"text": a, "witness": b}) for a, b in [*PAIRS, ("fine", None)]
    ),
    "book.xlsx": workbook(pairs=[("original", "changed"), *PAIRS]),
}


def replayed(path, content, **options):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return textward.audit(
        toy_model(), DATA, {"good": ["okay"]}, 2, replay=path, track=False, **options
    )


@pytest.mark.parametrize("name", FILES)
def test_each_form_gives_the_same_result(name, tmp_path):
    result = replayed(tmp_path / name, FILES[name], methods=["replay"])
    found = [it.attacks.get("replay") for it in result.rows]
    assert [it and (it["text"], it["edits"], it["in_space"]) for it in found] == [
        *(("okay film ", 1, True), ("bad, fine bad", 2, False), None, None)
    ]
    assert (result.accuracy.upper, result.any_attack) == (0.75, 0.5)
    said = " ".join(result.warnings)
    assert "1 originals of" in said and "1 texts of" in said and "No attack searched" in said


def test_the_file_alone_goes_before_the_cascade(tmp_path):
    result = replayed(tmp_path / "log.csv", FILES["log.csv"])
    assert list(result.methods) == ["replay", "exact"] and result.verdicts["unknown"] == 0


def test_a_file_that_fits_no_text_gives_no_figure(tmp_path):
    result = replayed(
        tmp_path / "a.csv", delimited(PAIRS[4:], ("original", "changed")), methods=["replay"]
    )
    assert result.methods["replay"].skipped and result.never_attacked


def test_what_cannot_be_replayed(tmp_path):
    with pytest.raises(InputError, match="holds no pairs"):
        replayed(tmp_path / "a.csv", "a,b,c\n1,2,3\n")
    options = {"threat": "keyboard_one", "delta": 1, "track": False}
    with pytest.raises(InputError, match="no file"):
        textward.audit(toy_model(), DATA, replay=tmp_path / "none.csv", **options)
    with pytest.raises(InputError, match="--replay FILE"):
        textward.audit(toy_model(), DATA, methods=["replay"], **options)
