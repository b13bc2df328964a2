"""What a piece of text stands for: a missing value, a number, a time or a category."""

import re
from collections import Counter
from unicodedata import normalize

import numpy as np

MISSING = frozenset(["", "NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NULL", "null", "None", "?", "<NA>"])
# In lower case. Among categories, some of these would be values.
MISSING_NUMBERS = frozenset(
    [*map(str.lower, MISSING), "-", "--", "—", "–", ".", "n.a.", "nil", "missing", "\\n", "#div/0!", "#value!", "#num!"]
)
TRUTHS = {"true": "1", "t": "1", "yes": "1", "false": "0", "f": "0", "no": "0"}
SERIAL_DAYS = 36_526, 54_789  # as a spreadsheet counts the years 2000 to 2050
TIME_NAMES = ("time", "timestamp", "datetime", "date")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|\d{8}(?=t)"
    rf"|\d\d?(st|nd|rd|th|\.)?[- /]?{_MONTH}[- /,]*\d{{2,4}}|{_MONTH} +\d\d?(st|nd|rd|th)?,? \d{{4}}"
)
_TIME = re.compile(rf"([a-z]+,? )?({_DAY})([t ,].*)?|\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?", re.IGNORECASE)
_DECORATED_NUMBER = re.compile(r"[-+−(<>$€£\s]*[.,]?\d[\d.,'’\s]*([eEdD][-+]?\d+)?[-%)$€£\s]*")
_NUMBER_WITH_UNIT = re.compile(r"[-+−]?(\d+[.,]\d+\s*|\d+\s+)\D{1,6}")
_DURATION = re.compile(
    r"(?:(-?\d+) days?,? ?\+?)?(?:(?:(\d+):)?(\d+):([0-5]\d(?:\.\d+)?))?"
)  # as Python and pandas write it
_FEW_NUMBERS = 10

# For Python's expressions and Arrow's alike.
NUMBER = r"(?i:[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan))"
CODE = r"[-+]?0\w+|\+\d+|\d+[eE]\d+|(?i:t|f|yes|no)"  # it reads as a value, but no program writes a value so
IN_DOUBT = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"  # a fraction, or thousands
_ONLY_A_FRACTION = r"\d*M(\d\d?|\d{4,})|(0|\d{4,})M\d+|\dM\d+[eE][-+]?\d+|[1-9]\d{0,2}(G\d{3})+M\d+"


def thousands_mark(decimal: str) -> str:
    other = {".": ",", ",": "."}.get(decimal, "")
    return f"[{other}'’ \u00a0\u202f]"


def grouped_number(decimal: str) -> str:
    return rf"[-+]?[1-9]\d{{0,2}}({thousands_mark(decimal)}\d{{3}})+([{decimal or '.'}]\d*)?"


def proof_of(decimal: str) -> str:
    """Numbers that only this decimal mark explains. 1.234.567 proves nothing, since an address looks the same."""
    fraction = _ONLY_A_FRACTION.replace("M", f"[{decimal}]").replace("G", thousands_mark(decimal))
    return f"[-+−]?({fraction})" + r"|[-+−]?[1-9]\d{0,2}(,\d{3}){2,}" * (decimal == ".")


_ANY_NUMBER = re.compile(rf"{NUMBER}|[-+−]?(\d+[.,]?\d*(e[-+]?\d+)?|{grouped_number('.')}|{grouped_number(',')})")


def spelled(value: object) -> str:
    """A value as a category; the empty string if it is missing."""
    if isinstance(value, bool | np.bool_) or (isinstance(value, float) and value.is_integer()):
        value = int(value)  # 3.0 and "3" are one category
    text = (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()
    return "" if text in MISSING else text


def as_number(text: str) -> float | None:
    """NaN for a missing value, and None for what is no number."""
    try:
        return float(text.replace("−", "-"))
    except ValueError:
        return np.nan if text.strip().lower() in MISSING_NUMBERS else None


def kind_of(text: str) -> str:
    """One of gap, truth, number, time and word. A number may have either decimal mark."""
    if (lower := text.strip().lower()) in MISSING_NUMBERS:
        return "gap"
    if lower in TRUTHS:
        return "truth"
    return "number" if _ANY_NUMBER.fullmatch(lower) else "time" if _TIME.fullmatch(lower) else "word"


def are_times(texts: np.ndarray | list[str]) -> bool:
    present = [text for text in texts[:200] if text]
    return bool(present) and all(map(_TIME.fullmatch, present))


def as_seconds(text: str) -> float | None:
    """Of a duration such as 1:05, 0:01:05.5 or 2 days 00:01:05."""
    parts = _DURATION.fullmatch(text) if text else None
    return parts and sum(float(part or 0) * unit for part, unit in zip(parts.groups(), (86_400, 3600, 60, 1)))


def are_durations(texts: np.ndarray) -> bool:
    """A time of day reads as one too."""
    present = [text for text in texts[:200] if text and text != "NaT"]
    return bool(present) and all(map(_DURATION.fullmatch, present))


def are_categories(texts: np.ndarray) -> bool:
    """As against numbers with stray text among them, or with separators or units that keep them from being read."""
    counts = Counter(texts)
    present = [text for text in counts if text.lower() not in MISSING_NUMBERS][:2000]
    bands = "<>" if len(present) <= _FEW_NUMBERS else ""  # as in "<38" and ">38"
    numeric = {text for text in present if _DECORATED_NUMBER.fullmatch(text) and text[0] not in bands}
    measured = len(numeric) + sum(bool(_NUMBER_WITH_UNIT.fullmatch(text)) for text in present)
    if measured > max(_FEW_NUMBERS, len(present) / 2):
        return False
    if not all(text.isdecimal() for text in numeric):
        return 2 * len(numeric) <= len(present)
    words = sum(counts[text] for text in present if text not in numeric)  # as in 0, 1, 2 and "more"
    return not numeric or words >= max(min(3, len(texts) / 4), len(texts) / 100)


def folded(text: str) -> str:
    """What the spellings of one category share."""
    return normalize("NFC", text.lower())


def codes_by_spelling(texts: np.ndarray) -> np.ndarray:
    """A number for each category, stored or not."""
    numbers: dict[str, int] = {}
    codes = {text: numbers.setdefault(folded(text), len(numbers)) for text in sorted(set(texts))}
    return np.fromiter(map(codes.__getitem__, texts), int, len(texts))
