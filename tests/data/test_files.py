"""Data files as people save them: the same rows, or a message that names the cause."""

import gzip
import json

import pandas
import pytest

from builders import delimited, read, workbook
from textward import InputError, load_data
from textward.base.text_files import read_text

ROWS = [
    ("NA", "yes"),
    (' a "quoted", padded\ttext ', "no"),
    ("two\nlines and; more", "yes"),
    ("", "no"),
    ("null", "no"),
    ("café – 5 €", "yes"),
    ("NA", "yes"),
]
FRAME = pandas.DataFrame(ROWS, columns=["text", "label"])
CSV = delimited(ROWS)


FORMS = {
    "plain.csv": CSV,
    "all-quoted-bom.csv": delimited(ROWS, quoting=1).encode("utf-8-sig"),
    "semicolons.CSV": delimited(ROWS, (" Review", "Sentiment "), delimiter=";").encode("utf-16"),
    "no-mark.csv": CSV.encode("utf-16-le"),
    "windows.csv": CSV.encode("cp1252"),
    "hint.csv": "sep=|\r\n" + delimited(ROWS, delimiter="|"),
    "title.csv": "Reviews, all of them\r\nby: us,\r\n\r\n" + CSV + "\r\n,\r\n",
    "joined.csv": delimited(ROWS[:3]) + delimited(ROWS[3:]),
    "empty-columns.csv": delimited([("", *row, "") for row in ROWS], ("", "text", "label", "")),
    "no-header.csv": delimited(ROWS, None),
    "label-first.tsv": delimited([row[::-1] for row in ROWS], None, delimiter="\t"),
    "other-names.csv": delimited([(at, *row) for at, row in enumerate(ROWS)], ("n", "said", "ok")),
    "index.csv": FRAME.to_csv(),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "quoted.tsv": delimited(ROWS, delimiter="\t"),
    "lines.jsonl": FRAME.to_json(orient="records", lines=True),
    "lines.json": FRAME.to_json(orient="records", lines=True),
    **{
        f"{it}.json": FRAME.to_json(orient=it)
        for it in ("records", "columns", "split", "table", "values")
    },
    "lists.json": json.dumps(FRAME.to_dict("list")),
    **{f"{it}-without-ending": FRAME.to_json(orient=it, indent=1) for it in ("records", "values")},
    "lines.train": FRAME.to_json(orient="records", lines=True),
    "commas.data": delimited(ROWS, None),
    "semicolons.txt": delimited(ROWS, delimiter=";"),
    "Tabs": delimited([row[::-1] for row in ROWS], None, delimiter="\t"),
    "single-quotes.csv": delimited(ROWS, delimiter=";", quotechar="'"),
    "late-header.csv": delimited(ROWS[:3], None) + delimited(ROWS[3:]),
    "parquet.bin": FRAME.to_parquet(),
    "book.csv": workbook(data=[["text", "label"], *ROWS]),
    "frame.parquet": FRAME.to_parquet(),
    "book.xlsx": workbook(notes=[["read me"]], data=[["Title"], [], ["Text", "Label"], *ROWS]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_rows(tmp_path, name):
    data = read(tmp_path, name, FORMS[name])
    assert list(zip(data.texts, data.labels, strict=True)) == ROWS
    assert data.label_names == ("no", "yes")
    assert load_data(tmp_path / name, labelled=False).texts == data.texts


def test_a_guess_is_reported(tmp_path):
    assert read(tmp_path, "d.csv", FORMS["empty-columns.csv"]).warnings() == []
    text, label = read(tmp_path, "d.csv", FORMS["other-names.csv"]).warnings()
    assert "'said' of d.csv was taken as the text" in text and "'ok'" in label
    assert "headers: 2." in read(tmp_path, "d.csv", FORMS["title.csv"]).warnings()[0]


def test_quotes_in_an_unquoted_tsv_are_text(tmp_path):
    data = read(tmp_path, "d.tsv", 'text\tlabel\n"open\t1\nclosed"\t0\n"whole"\u2028\t1\n')
    assert data.texts == ('"open', 'closed"', '"whole"\u2028')


def test_fasttext_lines(tmp_path):
    data = read(tmp_path, "d.train", "__label__a one, two\n\n__label__b  padded \n")
    assert (data.texts, data.labels) == (("one, two", " padded "), ("a", "b"))


def test_plain_lines_can_be_predicted(tmp_path):
    lines = ("well, this is a first line", 'and, "then" another')
    assert read(tmp_path, "d.txt", "\n".join(lines), labelled=False).texts == lines
    assert read(tmp_path, "d.csv", 'text\n""\na;b\n', labelled=False).texts == ("", "a;b")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["10", "2.0", " 2"], ("10", "2", "2")),
        (["1.000e+00", "０", "-1,0"], ("1", "0", "-1")),
        (["e\u0301", "é", "NA"], ("é", "é", "NA")),
        (["Spam", "spam", "ham"], ("Spam", "Spam", "ham")),
        (["TRUE", "False", "true"], ("true", "false", "true")),
    ],
)
def test_spellings_of_a_label(tmp_path, labels, expected):
    assert read(tmp_path, "d.csv", delimited(zip("abc", labels, strict=True))).labels == expected


def test_numbers_take_their_names_from_labels_txt(tmp_path):
    (tmp_path / "labels.txt").write_text("spam\nham\n")
    assert read(tmp_path, "test.csv", "text,label\na,1\nb,0\n").labels == ("ham", "spam")
    assert load_data(tmp_path).labels == ("ham", "spam")


def test_data_of_the_datasets_library_keeps_its_class_names(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    import datasets

    features = {
        "sentence": datasets.Value("string"),
        "label": datasets.ClassLabel(names=["z", "a"]),
    }
    for split, labels in {"train": [1, 0], "test": [-1, -1]}.items():
        rows = datasets.Dataset.from_dict(
            {"sentence": ["NA", "b"], "label": labels}, datasets.Features(features)
        )
        rows.to_parquet(tmp_path / "set" / f"{split}-00000-of-00001.parquet")
    for source in (tmp_path / "set", f"hf:{tmp_path / 'set'}"):
        data = load_data(source, "train")
        assert (data.texts, data.labels, data.label_names) == (("NA", "b"), ("a", "z"), ("z", "a"))
        with pytest.raises(InputError, match="choose a split with labels"):
            load_data(source)
    with pytest.raises(InputError, match="Cannot get hf:nobody/nothing"):
        load_data("hf:nobody/nothing")


TWO_SHEETS = workbook(a=[["text", "label"], ["x", 1]], b=[["text", "label"], [1984, 2.0]])


@pytest.mark.parametrize(
    ("name", "content", "message", "cure", "row"),
    [
        (
            "d.csv",
            "review,comment,label\na,b,1",
            "--text-column",
            {"text_column": "comment"},
            ("b", "1"),
        ),
        ("d.csv", "a b,1,2\nc d,1,2", "--label-column", {"label_column": 3}, ("a b", "2")),
        ("d.csv", "so good,pos\nso bad,neg", "--no-header", {"header": False}, ("so good", "pos")),
        ("d.xlsx", TWO_SHEETS, "--sheet", {"sheet": "b"}, ("1984", "2")),
    ],
    ids=["text", "label", "header", "sheet"],
)
def test_what_is_ambiguous_names_the_flag_that_cures_it(
    tmp_path, name, content, message, cure, row
):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, content)
    data = read(tmp_path, name, content, **cure)
    assert (data.texts[0], data.labels[0]) == row


BAD = {
    "has no rows": ("d.csv", "text,label\n"),
    "no rows. It needs": ("d.csv", ""),
    "line 2: 3 fields": ("d.csv", "text,label\nfine, really,1\n"),
    "line 2: 4 fields": ("d.csv", "text,label,,\nfine, really,1,\n"),
    "line 2: 1 fields": ("d.csv", "text,label\nbroken\nline,1\n"),
    "line 3: broken quoting": ("d.csv", 'text,label\na,1\n"open,1\nb,0\n'),
    "line 3: no label": ("d.csv", "text,label\na,1\nb,\n"),
    "no label, but '#DIV/0!'": ("d.csv", "text,label\na,1\nb,#DIV/0!\n"),
    "is the label": ("d.csv", "text\na\n"),
    "line 3: not valid utf-8": ("d.csv", "label,text\n1,é\n1,é".encode()[:-1]),
    "over the limit of 1,000,000": ("d.csv", "text,label\n" + "a" * 1_000_001 + ",1"),
    "line 2: the text": ("d.jsonl", '{"text": "a", "label": 1}\n{"text": null, "label": 1}'),
    "line 1: no label": ("d.jsonl", '{"text": "a", "label": NaN}'),
    "line 2: not a JSON object": ("d.jsonl", '{"text": "a", "label": 1}\n{"text"'),
    "appears twice": ("d.json", '[{"text": "a", "text": "b", "label": 1}]'),
    "which rows": ("d.json", '{"train": [{"text": "a"}], "test": [{"text": "b"}]}'),
    "write one __label__": ("d.txt", "__label__a __label__b text"),
    "a formula without a value": ("d.xlsx", workbook(a=[["text", "label"], ["=A1", 1]])),
    "not a valid workbook": ("d.xlsx", "text,label"),
    "not valid Parquet": ("d.parquet", "text,label"),
    "old or encrypted Office file": ("d.doc", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
    "a PDF document": ("d.csv", "%PDF-1.7\n1 0 obj"),
    "a binary file": ("d", bytes(range(256))),
    "sparse ARFF": ("d.arff", "@relation r\n@attribute a numeric\n@data\n{0 1}"),
    "line 4: expected 1 values": ("d.arff", "@relation r\n@attribute a string\n@data\n'cut"),
    "no @data line": ("d.arff", "@relation r\n@attribute a string\n"),
    "as in multi-label data": ("d.jsonl", '{"text": "a", "label": ["x", "y"]}'),
    "line 1 is above the header": ("d.csv", "so so,meh\ntext,label\nfine,pos\npoor,neg"),
    "line 3: 3 fields": ("d.csv", "label,text\n1,fine\n0,poor, really"),
    "every column a name": ("d.csv", "label,text,\n1,fine,checked\n0,poor,checked twice"),
    "sentence pair": ("d.csv", "sentence1,sentence2,label\na b,c d,1\ne f,g h,0"),
    "as in multi-label": ("d.csv", "text,rude,spam\na,0,1\nb,1,1\nc,0,0"),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_files_name_the_cause(tmp_path, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, *BAD[message])


def test_the_size_limit_counts_what_is_unpacked(tmp_path):
    (tmp_path / "d.gz").write_bytes(gzip.compress(bytes(3 << 20)))
    with pytest.raises(InputError, match="limit of 2 MiB"):
        read_text(tmp_path / "d.gz", 2 << 20)


def test_inspect_shows_what_was_read(cli, tmp_path):
    (tmp_path / "d.csv").write_bytes(
        "Café\n\nid;Review;Class\n1;[b]a;x\n;;\n2;b;x".encode("cp1252")
    )
    facts = json.loads(cli("data", "inspect", tmp_path / "d.csv", "--json").stdout)
    assert (facts["rows"], facts["labels"], facts["encoding"]) == (2, {"x": 2}, "windows-1252")
    assert (facts["text_column"], facts["label_column"]) == ("Review", "Class")
    assert facts["skipped"] == [
        {"line": 1, "reason": "above the header"},
        {"line": 2, "reason": "empty"},
        {"line": 5, "reason": "empty"},
    ]
    assert "[b]a" in cli("data", "inspect", tmp_path / "d.csv").stdout
