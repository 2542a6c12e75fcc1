"""No entry of a table is dropped or disabled in silence."""

import sys

import pytest

from textward import InputError, Threat
from textward.models.symbolic.vocabulary import count_symbols
from textward.threats.words import TOKEN, is_space, strip_space

WORDS = "big\tlarge\nsmall\ttiny\n"
LETTERS = "a\t4\ns\t5\n"


@pytest.fixture
def from_tsv(tmp_path):
    def read(content, **options):
        (tmp_path / "t.tsv").write_bytes(content.encode())
        return Threat(tmp_path / "t.tsv", **options)

    return read


def members(threat, text):
    return list(threat.space(text))[1:]


@pytest.mark.parametrize(
    ("symbols", "level"),
    [
        (["a", "ck"], "char"),
        (["a", "ck", "qu"], "word"),
        (["👍🏽", "🇫🇷", "n\u0303", "ck", "qu", "th"], "char"),
    ],
)
def test_half_of_the_symbols_decide_the_level(symbols, level):
    table = {symbol: ["x"] for symbol in symbols}
    (warning,) = Threat(table).warnings()
    assert Threat(table).level == level and f"level: {level} to confirm" in warning
    assert Threat(table, level=level).warnings() == []


@pytest.mark.parametrize(
    ("table", "level", "text", "expected"),
    [
        ({"ck": ["kk"], "c": ["("]}, None, "BACK", ["BA(K", "BAKK"]),
        ({"qu": ["kw"], "oo": ["u"]}, "char", "Quooo", ["Kwooo", "Quuo", "Quou"]),
        ({"อร่อย": ["ดี"]}, None, "ข้าวอร่อยมาก", ["ข้าวดีมาก"]),
        (
            {"ラーメン": ["そば"], "ok": ["良"]},
            None,
            "のラーメンOKだ oki",
            ["のそばOKだ oki", "のラーメン良だ oki"],
        ),
        (
            {"'ll": [" will"], "ex-": ["old "]},
            None,
            "I'll ex-x I'llo",
            ["I will ex-x I'llo", "I'll old x I'llo"],
        ),
        ({"big": ["huge"], "the": ["a"], " ": ["_"]}, None, "x y", ["x_y"]),
        ({"big": ["huge"], "the": ["a"], "☺️": [":)"]}, None, "☺️yes", [":)yes"]),
        ({"ñ": ["n"]}, None, "an\u0303o N\u0303", ["ano N\u0303", "an\u0303o N"]),
        ({"an\u0303o": ["mes"]}, None, "Año", ["Mes"]),
    ],
)
def test_where_symbols_match(table, level, text, expected):
    assert members(Threat(table, level=level), text) == expected


@pytest.mark.parametrize(
    ("line", "entry"),
    [
        (" \t\u2009", {" ": ("\u2009",)}),
        ("\u3000\t ", {"\u3000": (" ",)}),
        ("\x1c\t\x1d", {"\x1c": ("\x1d",)}),
        ("t\t t", {"t": (" t",)}),
        ('t\t"7 "', {"t": ("7 ",)}),
        ('t\t"\t"\t7', {"t": ("\t", "7")}),
        ('t\t7\t"t\r\n"', {"t": ("7", "t\r\n")}),
        ('"\n"\t7', {"\n": ("7",)}),
        ('t\t""', {"t": ("",)}),
        ("\t\t\n  \nt\t7\t\t\nu\tv\tw\tx", {"t": ("7",), "u": ("v", "w", "x")}),
    ],
)
def test_lines_that_are_honoured(from_tsv, line, entry):
    threat = from_tsv(f"{LETTERS}{line}\n")
    assert threat.table == {"a": ("4",), "s": ("5",), **entry}
    assert threat.warnings() == []


@pytest.mark.parametrize(
    ("content", "entry", "warning"),
    [
        (f"{LETTERS}t\t7 ", ("7", "7 "), "with and without the white space around them (line 3)"),
        (f"{LETTERS}t \t 7", ("7",), "white space around symbols is ignored (line 3)"),
        (f"{LETTERS}t\t\t7", ("7",), "empty cells are ignored (line 3)"),
        (f"{LETTERS}t\t7\t", ("7",), "empty cells are ignored (line 3)"),
        (f"{LETTERS}t\t", None, "without an alternative are left out ('t')"),
        (f"{LETTERS}t\tt", None, "without an alternative are left out ('t')"),
        (f'{LETTERS}t\t"7"', ('"7"',), "double quotes are read as characters"),
        (f'{LETTERS}t\t"\n"\t7', ('"',), "double quotes are read as characters"),
        (f"source\ttarget\n{WORDS}", None, "skipped as a header ('source\\ttarget')"),
    ],
)
def test_lines_that_get_a_warning(from_tsv, content, entry, warning):
    threat = from_tsv(content)
    (message,) = threat.warnings()
    assert threat.table.get("t") == entry
    assert message.startswith("In the table t.tsv, ") and warning in message


def test_a_plain_header_and_aligned_words_need_no_warning(from_tsv):
    assert from_tsv(f"word\tsynonyms\n{WORDS}fast  \t quick\n").warnings() == []


def test_a_line_without_a_symbol_is_refused(from_tsv):
    with pytest.raises(InputError, match="line 5: the first cell is empty"):
        from_tsv(f'{LETTERS}t\t"\n"\n\tx\n')


def test_padded_symbols_of_a_mapping_are_kept_with_a_warning():
    threat = Threat({"big ": ["huge "], "tiny": []})
    assert members(threat, "a big dog, too big") == ["a huge dog, too big"]
    assert ["'big '" in it for it in threat.warnings()] == [True, False]


def test_antonyms_are_found_with_and_without_the_lists(tmp_path, monkeypatch):
    monkeypatch.setenv("TEXTWARD_DATA", str(tmp_path))
    monkeypatch.setenv("TEXTWARD_CACHE", str(tmp_path))
    table = {"Honest": ["dishonest"], "useless": ["useful"], "hot": ["cold"], "to": ["into"]}
    (warning,) = Threat(table).warnings()
    assert "antonyms ('Honest' → 'dishonest', 'useless' → 'useful')" in warning
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "substitutions" / "constraints").mkdir(parents=True)
    (tmp_path / "substitutions" / "constraints" / "wordnet_antonyms.tsv").write_text("cold\thot")
    assert "'hot' → 'cold')" in Threat(table).warnings()[0]


@pytest.mark.parametrize(
    ("table", "earlier", "same"),
    [
        ("keyboard_all", "127a361583580ae6", True),
        ({"m": ["rn"], "я": ["r"]}, "ea4b5f8d32c9ac00", True),
        ({"a lot": ["much"], "mr.": ["sir"], "ice-cold": ["icy"]}, "8befcdb6ff4fa26d", True),
        ({"хорошо": ["ладно"]}, "0f3e5b3a0b44d7ca", True),
        ({"m": ["rn"], "ck": ["k"]}, "84f75299d4b1096d", False),
        ({"很好": ["不错"]}, "ab8aca54743fd1b7", False),
        ({"'ll": [" will"]}, "51fd14c5fbf4f7ea", False),
        ({"ñ": ["n"]}, "b6cd2dd2e72a46d5", False),
    ],
)
def test_only_a_space_that_grew_has_lost_its_first_fingerprint(table, earlier, same):
    assert (Threat(table, 2).fingerprint() == earlier) == same


@pytest.mark.parametrize(
    ("name", "earlier"),
    [("misspellings", "13808eb073d89bda"), ("synonyms_counterfitted", "53a1ef931a830934")],
)
def test_built_in_tables_keep_their_fingerprints_and_are_quiet(real_data, name, earlier):
    threat = Threat(name, 2)
    assert (threat.fingerprint(), threat.warnings()) == (earlier, [])


def test_a_vocabulary_holds_what_substrings_bring_in():
    threat = Threat({"ck": ["q"], "a": ["4"]})
    assert set(count_symbols(["BACK"], threat, "char", False)) == set("BACKQ4")


def test_white_space_is_what_the_tokens_leave_out():
    for character in filter(str.isspace, map(chr, range(sys.maxunicode))):
        space = not TOKEN.match(character)
        assert is_space(character) == space == (strip_space(f"{character}a{character}") == "a")
    assert not any(map(is_space, ["", "\x1c", "\x1f", "\u200b"]))
