"""Typos on a QWERTY keyboard."""

from string import ascii_lowercase

# One neighbour for each letter from a to z, as chosen by Huang et al. (2019).
_ONE = "xgdfrcvnui.pjmk;sgef8cdstx"

# Every neighbour of each letter from a to z, as listed by Belinkov and Bisk (2018).
_ALL = (
    "qwsxz vghn xdfv serfvcx w34rfds drtgvc ftyhbv gyujnb ju89olk huikmn jiol.,m kop;., njk, "
    "bhjm i90p;lk o0-[';l 12wsa e45tgfd awedcxz r56yhgf y78ikjh cfgb q23edsa zsdc gt67ujh asx"
)

KEYBOARDS = {
    name: {letter: tuple(keys) for letter, keys in zip(ascii_lowercase, neighbours, strict=True)}
    for name, neighbours in {"keyboard_one": _ONE, "keyboard_all": _ALL.split()}.items()
}
