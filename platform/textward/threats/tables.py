"""Replacement tables: built in, or read from TSV or JSON."""

import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from textward.base.errors import InputError, suggest
from textward.base.text_files import format_of, read_text, split_lines
from textward.data.loading import load_data
from textward.data.resources import find_local, find_resource
from textward.threats.homoglyphs import homoglyphs
from textward.threats.keyboards import KEYBOARDS

Table = dict[str, tuple[str, ...]]
TableSource = str | os.PathLike[str] | Mapping[str, Sequence[str]]

SYNONYM_TABLES = ("synonyms_ppdb_small", "synonyms_counterfitted")
BUILTIN_TABLES = (*KEYBOARDS, *SYNONYM_TABLES, "misspellings", "homoglyphs")

_HEADER = re.compile(
    r"(symbol|char(acter)?|letter|key|word|from|source|original)s?\t"
    r"(alt(ernative)?|replacement|synonym|neighbou?r|substitut\w+|typo|to|target)s?([\W_\d].*)?",
    re.IGNORECASE,
)


def _merge(entries: Iterable[tuple[object, object]], origin: str) -> Table:
    """A symbol that is listed twice keeps the alternatives of both lines."""
    merged: dict[str, dict[str, None]] = {}
    for symbol, alternatives in entries:
        if not isinstance(symbol, str) or not symbol:
            raise InputError(f"{origin}: {symbol!r} is no symbol. Give a character or a word.")
        if not isinstance(alternatives, list | tuple) or not all(
            isinstance(alternative, str) for alternative in alternatives
        ):
            raise InputError(f"{origin}: the alternatives of {symbol!r} must be a list of strings.")
        merged.setdefault(symbol, {}).update(dict.fromkeys(alternatives))
    table = {
        symbol: kept
        for symbol, alternatives in merged.items()
        if (kept := tuple(other for other in alternatives if other != symbol))
    }
    if not table:
        raise InputError(f"{origin} holds no alternatives. List a symbol and its alternatives.")
    return table


def _cell(raw: str, all_quoted: bool) -> str:
    """Padding around a word would make it match nothing; a lone space is a character."""
    cell = raw.strip() or raw
    inner = re.fullmatch(r'"((?:[^"]|"")*+)"', cell)
    if inner and (all_quoted or re.fullmatch(r'""|[,; ]|.*"".*', inner[1])):  # a spreadsheet's
        return inner[1].replace('""', '"')
    return cell


def _tsv_entries(text: str, path: Path) -> Iterable[tuple[str, list[str]]]:
    lines = [(number, line) for number, line in enumerate(split_lines(text), 1) if line.strip()]
    all_quoted = all(line.startswith('"') for _, line in lines)
    for number, line in lines:
        if "\t" not in line and re.search(r"\S[ ,;|]+\S", line):
            raise InputError(
                f"{path}, line {number}: no tab in {line!r:.60}. "
                "Put a tab between the symbol and each alternative."
            )
        symbol, *alternatives = (_cell(raw, all_quoted) for raw in line.split("\t"))
        # Taken for an entry, a header would turn a table of characters into one of words.
        if number != lines[0][0] or not _HEADER.fullmatch("\t".join([symbol, *alternatives])):
            yield symbol, [cell for cell in alternatives if cell]


def read_table(path: Path) -> Table:
    text = read_text(path)
    if format_of(path) != "json":
        return _merge(_tsv_entries(text, path), str(path))
    try:
        entries = json.loads(text, object_pairs_hook=tuple)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Fix the file.") from None
    if not isinstance(entries, tuple):
        raise InputError(f'{path} must hold an object such as {{"good": ["fine", "nice"]}}.')
    return _merge(entries, str(path))


def read_pairs(path: Path) -> set[tuple[str, str]]:
    """A table's word pairs, in both directions."""
    pairs = {(word, other) for word, others in read_table(path).items() for other in others}
    return pairs | {(other, word) for word, other in pairs}


def constraint_pairs(name: str) -> set[tuple[str, str]]:
    return read_pairs(find_resource(f"substitutions/constraints/{name}.tsv"))


def antonym_pairs() -> set[tuple[str, str]]:
    return constraint_pairs("ppdb_antonyms") | constraint_pairs("wordnet_antonyms")


def ppdb_within_sst2() -> Table:
    """The PPDB pairs whose two words both occur in the SST-2 training sentences."""
    words = {word for text in load_data("sst2", "train").texts for word in text.split()}
    table = read_table(find_resource("substitutions/constraints/ppdb_synonyms.tsv"))
    entries = ((word, [it for it in table[word] if it in words]) for word in table if word in words)
    return _merge(entries, "PPDB")


def load_table(source: TableSource) -> tuple[str, Table]:
    """The table and its name."""
    if isinstance(source, Mapping):
        return "table", _merge(source.items(), "The table")
    if isinstance(source, str) and source in KEYBOARDS:
        return source, dict(KEYBOARDS[source])
    if source == "homoglyphs":
        return "homoglyphs", _merge(homoglyphs().items(), "homoglyphs")
    if isinstance(source, str) and source in BUILTIN_TABLES:
        relative = f"substitutions/{source}.tsv"
        derived = source == "synonyms_ppdb_small" and not find_local(relative)
        table = ppdb_within_sst2() if derived else read_table(find_resource(relative))
        if source in SYNONYM_TABLES:  # a change of meaning is no attack
            antonyms = antonym_pairs()
            entries = (
                (word, [other for other in others if (word, other) not in antonyms])
                for word, others in table.items()
            )
            table = _merge(entries, source)
        return source, table
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(
            f"The threat '{source}' is neither a file nor a built-in table. "
            + suggest(str(source), BUILTIN_TABLES)
        )
    return path.name, read_table(path)
