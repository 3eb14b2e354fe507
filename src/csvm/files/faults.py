"""Say why the scanner stopped at a word."""

import re
from collections.abc import Callable

Explainer = Callable[[bytes, bytes, bool], str]

_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NOT_FINITE = r"(?i)[+-]?(nan|inf|infinity)"
_DECIMAL_COMMA = r"[+-]?[0-9]*,[0-9]+"
WEIGHT_FORM = "a weight file holds one number on each line"
_ROW_FORM = "A row is 'label index:value ...'"
_SHOWN = 40


def quoted(word: str) -> str:
    """A word from a file, short and printable."""
    return ascii(word if len(word) <= _SHOWN else word[:_SHOWN] + "...")


def explain(before: bytes, rest: bytes, labelled: bool) -> str:
    """The cause of a fault, from its line's text `before` the faulty word and from there on."""
    if cause := _explain_bytes(before, rest):
        return cause
    words = _words(rest)
    word, opens_line = words[0], not before.strip()
    if not word:
        return "the line is blank. Without labels it could be a row of zeros: write 1:0 for one"
    if opens_line and labelled:
        return _explain_label(word)
    if ":" in word:
        return _explain_entry(word, words[1] if len(words) > 1 else "")
    if opens_line and re.fullmatch(_NUMBER, word):
        return f"the row starts with the label {quoted(word)}. Leave out --no-labels"
    return f"{quoted(word)} has no colon between an index and a value. {_ROW_FORM}"


def explain_weight(before: bytes, rest: bytes, labelled: bool) -> str:
    """Likewise for a weight file."""
    if (cause := _explain_bytes(before, rest)) or before.strip():
        return cause or WEIGHT_FORM
    if re.fullmatch(_DECIMAL_COMMA, word := _words(rest)[0]):
        return f"the weight {quoted(word)} has a decimal comma. Use a point"
    return f"{quoted(word)} is not a finite number, and {WEIGHT_FORM}, with no header"


def _words(rest: bytes) -> list[str]:
    return re.split(r"[ \t]+", re.split(r"[#\r\n]", rest.decode("latin-1"))[0])


def _explain_bytes(before: bytes, rest: bytes) -> str | None:
    if not before and rest.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ")):
        return "this is compressed data. Decompress it, or end its name in .gz, .bz2 or .xz"
    if b"\0" in rest[:4] or rest.startswith((b"\xff\xfe", b"\xfe\xff")):
        return "this is UTF-16 or binary data. Save the file as ASCII or UTF-8 text"
    return None


def _explain_label(word: str) -> str:
    if word in ("svm_type", "solver_type") or word.startswith("\x80"):
        return "this is a model file, not a data file. Check the order of the arguments"
    if re.match(r"([0-9]+|qid):", word):
        return (
            "the row has no label. If none has, csvm-predict, csvm-info and one-class training "
            "take --no-labels"
        )
    if re.fullmatch(_NOT_FINITE, word):
        return f"the label {quoted(word)} is not a finite number"
    if re.match(_NUMBER + "[,;]", word):
        return (
            f"{quoted(word)} is not one label: several labels and decimal commas are not read, "
            f"and CSV tables need a header and --label. {_ROW_FORM}"
        )
    return (
        f"the label {quoted(word)} is not a number. {_ROW_FORM}, with no header. "
        "csvm-train reads a table with --label"
    )


def _explain_entry(word: str, following: str) -> str:
    index, _, value = word.partition(":")
    if index == "qid":
        return f"{quoted(word)} must be a whole number, once, directly after the label"
    if not index:
        return f"{quoted(word)} has no index before the colon"
    if not re.fullmatch("[0-9]+", index):
        return f"the index {quoted(index)} is not a whole number from 0 to 2147483647"
    index = index.lstrip("0") or "0"
    if len(index) > 10 or int(index) >= 2**31:
        return f"the index {quoted(index)} is above the limit of 2147483647"
    if ":" in value:
        return f"{quoted(word)} has more than one colon"
    value = value or following
    if not value or ":" in value:
        return f"index {index} has no value after its colon"
    if re.fullmatch(_NOT_FINITE, value):
        return f"the value {quoted(value)} of index {index} is not a finite number"
    if re.fullmatch(_DECIMAL_COMMA, value):
        return f"the value {quoted(value)} of index {index} has a decimal comma. Use a point"
    return f"the value {quoted(value)} of index {index} is not a number"
