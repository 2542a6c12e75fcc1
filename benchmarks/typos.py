"""The word error rate of an `scrnn` model on each kind of typo.

Usage: python benchmarks/typos.py MODEL DATA [SPLIT]
In each text, one word of three letters or more gets the typo. "none" counts clean words changed.
"""

import random
import sys
from string import ascii_lowercase

from textward import load_data, load_model
from textward.evaluation.metrics import wilson_interval
from textward.threats.homoglyphs import LOOK_ALIKES
from textward.threats.keyboards import KEYBOARDS
from textward.threats.words import WORD

# What stands for the letter at a place and the one after it.
TYPOS = {
    "none": lambda one, other, rng: one + other,
    "swap": lambda one, other, rng: other + one,
    "drop": lambda one, other, rng: other,
    "add": lambda one, other, rng: one + rng.choice(ascii_lowercase) + other,
    "keyboard": lambda one, other, rng: rng.choice(KEYBOARDS["keyboard_all"][one]) + other,
    "look-alike": lambda one, other, rng: LOOK_ALIKES.get(one, one) + other,
    "space": lambda one, other, rng: f"{one} {other}",
}


def with_typo(text, kind, rng):
    """The text with one typo, and the word's span. None if no word can take the typo."""
    words = [it for it in WORD.finditer(text) if len(it[0]) > 2 and it[0].isalpha()]
    places = [(it, at) for it in words if it[0].isascii() for at in range(it.start(), it.end() - 1)]
    for word, at in rng.sample(places, len(places)):
        new = text[:at] + TYPOS[kind](*text[at : at + 2], rng) + text[at + 2 :]
        if new != text or kind == "none":
            return new, word
    return None


def main():
    model = load_model(sys.argv[1])
    texts = [it.lower() for it in load_data(*sys.argv[2:4]).texts]
    print("| typo | words | word error rate % (95% interval) |\n|---|---|---|")
    for kind in TYPOS:
        rng = random.Random(0)
        cases = list(filter(None, (with_typo(text, kind, rng) for text in texts)))
        read = model.rewrite([new for new, _ in cases])
        wrong = sum(
            WORD.findall(it).count(word[0]) < WORD.findall(word.string).count(word[0])
            for it, (_, word) in zip(read, cases, strict=True)
        )
        rate = wrong / len(cases)
        low, high = (100 * it for it in wilson_interval(rate, len(cases)))
        print(f"| {kind} | {len(cases):,} | {100 * rate:.1f} ({low:.1f}–{high:.1f}) |")


if __name__ == "__main__":
    main()
