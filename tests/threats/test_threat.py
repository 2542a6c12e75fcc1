import pytest

from textward import InputError, Threat
from textward.threats.tables import ppdb_within_sst2, read_table


def members(threat, text):
    return list(threat.space(text))[1:]


def test_alternatives_take_the_case_and_punctuation_stays():
    threat = Threat({"good": ["fine"]})
    assert members(threat, '"Good," (GOOD)  good!') == [
        '"Fine," (GOOD)  good!',
        '"Good," (FINE)  good!',
        '"Good," (GOOD)  fine!',
    ]
    assert members(threat, "goods good-looking good's") == []


def test_an_own_entry_wins_and_match_case_turns_the_fallback_off():
    assert members(Threat({"a": ["s"], "A": ["4"], "b": ["ß"]}), "AB") == ["4B", "Aß"]
    assert members(Threat({"a": ["s"]}, match_case=True), "Aa") == ["As"]
    assert members(Threat({"i": ["u"]}), "İI") == ["İU"]


def test_symbols_of_several_tokens_match_whole_tokens():
    threat = Threat({"a lot": ["much"], "mr.": ["mister"], "lot": ["load"]})
    assert members(threat, "Mr. X: a lot, a lots") == [
        "Mister X: a lot, a lots",
        "Mr. X: much, a lots",
        "Mr. X: a load, a lots",
    ]


def test_words_keep_their_combining_marks():
    assert members(Threat({"cafe": ["bar"], "अच्छा": ["ठीक"]}), "cafe\u0301 अच्छा") == [
        "cafe\u0301 ठीक"
    ]


def test_the_symbols_decide_the_level():
    assert members(Threat({"m": ["rn"]}), "am") == ["arn"]
    assert members(Threat({"a": ["the"]}, level="word"), "a cat") == ["the cat"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.tsv", b"good\tfine\tnice\nbad\tpoor\n"),
        ("t.tsv", b"\xef\xbb\xbfgood\tfine\t\r\n\r\nbad \t poor\r\ngood\tnice\tgood\r\n"),
        ("t.tsv", b'"Word"\t"Synonyms"\n"good"\t"fine"\t"nice"\n"bad"\t"poor"\t""\n'),
        ("t.txt", "good\tfine\tnice\nbad\tpoor".encode("utf-16")),
        ("t.json", b'{"good": ["fine"], "bad": ["poor"], "odd": [], "good": ["nice"]}'),
    ],
)
def test_table_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    threat = Threat(tmp_path / name)
    assert threat.table == {"good": ("fine", "nice"), "bad": ("poor",)}
    assert threat.fingerprint() == Threat({"bad": ["poor"], "good": ["nice", "fine"]}).fingerprint()
    assert threat.fingerprint() != threat.with_delta(2).fingerprint()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.tsv", "good fine nice\n", "line 1: no tab"),
        ("t.tsv", "", "no alternatives"),
        ("t.json", '{"good": "fine"}', "list of strings"),
        ("t.json", '["good"]', "must hold an object"),
        ("t.json", "{", "not valid JSON"),
    ],
)
def test_bad_table_files(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        Threat(tmp_path / name)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("keybord_one",), "Did you mean 'keyboard_one'"),
        (("keyboard_one", -1), "threat.delta cannot be -1"),
        ((), "allows no edit"),
    ],
)
def test_bad_threats(arguments, message):
    with pytest.raises(InputError, match=message):
        Threat(*arguments)


@pytest.mark.parametrize("name", ["keyboard_one", "keyboard_all"])
def test_the_shipped_keyboards_equal_the_published_ones(real_data, name):
    assert Threat(name).table == read_table(real_data / "substitutions" / f"{name}.tsv")


def test_built_in_synonyms_lose_the_pairs_listed_as_antonyms(tmp_path, monkeypatch):
    lists = tmp_path / "substitutions" / "constraints"
    lists.mkdir(parents=True)
    (lists.parent / "synonyms_counterfitted.tsv").write_text("likely\tunlikely\tprobable\nup\tdown")
    (lists / "ppdb_antonyms.tsv").write_text("unlikely\tlikely")
    (lists / "wordnet_antonyms.tsv").write_text("up\tdown")
    monkeypatch.setenv("TEXTWARD_DATA", str(tmp_path))
    assert Threat("synonyms_counterfitted").table == {"likely": ("probable",)}


def test_the_small_ppdb_table_can_be_derived(real_data):
    published = read_table(real_data / "substitutions" / "synonyms_ppdb_small.tsv.gz")
    derived = ppdb_within_sst2()
    assert {k: set(v) for k, v in derived.items()} == {k: set(v) for k, v in published.items()}


def test_a_spreadsheets_header_and_quotes_leave_a_character_table_as_it_is(tmp_path):
    (tmp_path / "t.tsv").write_text('key\talt 1\talt 2\nk\t","\t.\np\t""""\t"\n')
    threat = Threat(tmp_path / "t.tsv")
    assert (threat.level, threat.table) == ("char", {"k": (",", "."), "p": ('"',)})
