"""What the text of one cell means.

A number or a date has two readings, as 1,234 and 01/02/2024 do. The first takes a decimal point
or the month first, and the second a decimal comma or the day first. A reading that is impossible
is `INVALID`, and both of a blank's are NaN.
"""

import math
import re
import unicodedata
from datetime import UTC, date, datetime, timedelta
from numbers import Real

Readings = tuple[float, float]
INVALID = math.inf
BLANKS = frozenset({"", "na", "n/a", "n.a", "#n/a", "<na>", "nan", "nat", "null", "\\n", "?"})
ERRORS = frozenset(
    {"#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!", "#spill!", "#calc!"}
)
FLAGS = {"yes": 1.0, "y": 1.0, "t": 1.0, "1": 1.0, "no": 0.0, "n": 0.0, "f": 0.0, "0": 0.0}
CURRENCY = re.compile("[$€£¥₹₩₽]")
GROUPED_ONCE = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
"""The numbers whose two readings differ."""

# Among categories, these may well be levels.
_ALSO_BLANK = frozenset({"none", "missing", "-", "--", "\u2013", "\u2014", "."})
_SYNONYMS = {"true": "yes", "false": "no"}
_INVISIBLE = dict.fromkeys(map(ord, "\0\ufeff\u200b\u200e\u200f"))
_ASCII = _INVISIBLE | str.maketrans("\u2212\u2013\uff0d\uff0e\uff0c\xa0\u202f\u2019", "---.,  '")
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_DECORATED = re.compile(r"(\()? ?([+-]?) ?([\d.,][\d.,' ]*(?:[eE][+-]?\d+)?) ?(-?) ?(%?)(?(1)\))")
_MARKS = ((".", ","), (",", "."))  # Before the decimals, and between thousands.
_DIGITS = [
    re.compile(
        rf"(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}})(?:[{mark}]\d*)?"
        rf"|[{mark}]\d+)(?:[eE][+-]?\d+)?"
    )
    for mark, group in _MARKS
]
_PLAIN = re.compile(r"-?(?![1-9][0-9]{0,2}\.[0-9]{3}$)[0-9]+(?:\.[0-9]+)?")
_LONGEST = 400  # A double's digits, written out.

_EPOCH, _DAY = datetime(1970, 1, 1), timedelta(days=1)
_MONTHS = "january february march april may june july august september october november december"
_MONTH_OF = {
    name[:size]: at for at, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, len(name))
}
_TIME = re.compile(
    r"(?:t|,? )(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|([+-])(\d\d):?(\d\d)?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tues?|wed(nes)?|thu(rs?)?|fri|sat(ur)?|sun)(day)?\.?,? ")
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = [
    re.compile(form)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>0\d|1[012])",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"(?P<one>\d\d?)([-/])(?P<other>\d\d?)\2{_YEAR}",
        rf"(?P<day>\d\d?)\.?[ -](?P<month>[a-z]{{3,9}})[.,]?[ -]{_YEAR}",
        r"(?P<month>[a-z]{3,9})\.? (?:(?P<day>\d\d?),? )?(?P<year>\d{4})",
    )
]


def shown(text: str) -> str:
    """A cell or a name, short and printable."""
    return repr(text if len(text) <= 40 else text[:40] + "...")


def folded(text: str) -> str:
    """Without the case, padding and Unicode forms that people do not mean."""
    if not text.isascii() or "\0" in text:
        text = unicodedata.normalize("NFKC", text.translate(_INVISIBLE))
    return " ".join(text.casefold().split())


def level_of(text: str) -> str:
    """The category that a cell names, which is empty for a blank."""
    level = folded(text)
    level = level.removesuffix(".").rstrip() or level
    if whole := _WHOLE.fullmatch(level):
        return whole[1]
    return "" if level in BLANKS else _SYNONYMS.get(level, level)


def are_flags(levels: set[str]) -> bool:
    """Whether these say yes and no in words. F alone may be a sex, and N a direction."""
    if levels in ({"y", "n"}, {"t", "f"}):
        return True
    return levels <= FLAGS.keys() and bool(levels & {"yes", "no"})


def text_of(value: object) -> str:
    """A typed cell, as text that has one reading."""
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None).isoformat(" ")
    if isinstance(value, date) or not isinstance(value, Real):
        return str(value)
    text = str(value).removesuffix(".0")
    return text + "0" if re.fullmatch(GROUPED_ONCE, text) else text


def _neither(text: str) -> Readings:
    level = level_of(text)
    return (math.nan, math.nan) if not level or level in _ALSO_BLANK else (INVALID, INVALID)


def flag_readings(text: str) -> Readings:
    """Any other word counts as a blank, as an unseen category would."""
    value = FLAGS.get(level_of(text), math.nan)
    return value, value


def number_readings(text: str) -> Readings:
    if len(text) < 100 and _PLAIN.fullmatch(text):
        return (value := float(text)), INVALID if "." in text else value
    bare = CURRENCY.sub("", text.translate(_ASCII), count=1).strip()
    if len(bare) > _LONGEST or not (match := _DECORATED.fullmatch(bare)):
        return _neither(text)
    bracket, sign, digits, minus, percent = match.groups("")
    if len(bracket + sign + minus) > 1 or digits == ".":
        return _neither(text)
    digits, readings = digits.rstrip(), [INVALID, INVALID]
    for convention, (mark, group) in enumerate(_MARKS):
        if _DIGITS[convention].fullmatch(digits):
            plain = re.sub(f"[{group}' ]", "", digits).replace(mark, ".")
            if percent:  # Dividing would round a second time.
                mantissa, _, exponent = plain.lower().partition("e")
                plain = f"{mantissa}e{int(exponent or 0) - 2}"
            if (value := float(plain)) < INVALID:
                readings[convention] = -value if bracket or minus or sign == "-" else value
    return readings[0], readings[1]


def date_readings(text: str) -> Readings:
    """In days since 1970. A time with a zone is moved to UTC."""
    day, since_midnight = _WEEKDAY.sub("", folded(text[:_LONGEST])), timedelta()
    if time := _TIME.search(day):
        hour, minute, second, half, sign, zone_hours, zone_minutes = time.groups("")
        if int(hour) > (12 if half else 24) or int(minute) > 59 or float(second or 0) > 61:
            return INVALID, INVALID
        hours = int(hour) % 12 + 12 * (half == "pm") if half else int(hour)
        zone = int(f"{sign}1") * (60 * int(zone_hours or 0) + int(zone_minutes or 0))
        since_midnight = timedelta(0, float(second or 0), minutes=int(minute) - zone, hours=hours)
        day = day[: time.start()]
    for form in _DATES:
        if match := form.fullmatch(day):
            parts = match.groupdict("1")
            one, other = (
                parts.get("one") or parts["month"],
                parts.get("other", parts.get("day", "1")),
            )
            first = _days(parts["year"], one, other, since_midnight)
            swapped = _days(parts["year"], other, one, since_midnight) if "one" in parts else first
            return first, swapped
    return _neither(text)


def _days(year: str, month: str, day: str, since_midnight: timedelta) -> float:
    full_year = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100  # As POSIX has it.
    try:
        midnight = datetime(full_year, _MONTH_OF.get(month) or int(month), int(day))
    except ValueError:
        return INVALID
    return (midnight - _EPOCH + since_midnight) / _DAY
