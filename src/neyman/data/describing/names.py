"""What a column's name suggests. A name alone never decides: `roles` asks the values to agree."""

import re

from neyman.data.spellings import TIME_NAMES

_KINDS_OF_WEIGHT = (
    "gen|generator|event|evt|mc|kaggle|sample|sampling|survey|s|pu|pileup|lhe|lhescale|lhepdf|btag|scale|pdf|ps|"
    "l1prefiring|prefire|prefiring|xsec|lumi|norm|trigger|total|final"
)
_WEIGHT_WORDS = {"weight", "weights", "wgt", "wgts", "sw", "sweight"}
_PATTERNS = {
    "event weight": rf"({_KINDS_OF_WEIGHT})(weights?|wgt)(up|down|dn|nom|nominal|originalxwgtup)?",
    "plain weight": r"weights?|wgt",
    "label": r"labels?|issignal|anomaly|changepoint",
    "number": r"(event|evt|run|entry|row)(id|number|num|no)|lumi(nosity)?block|(mc)?channelnumber|dsid|rownames",
    "perhaps a number": r"event|evt|run|entry|id|index",
    "margin": r"unnamed:\d+|column\d+",
    "clock": "|".join(TIME_NAMES),
}
_SUBJECTS = re.compile(
    r"(patient|subject|subj|participant|person|individual|respondent|household|student|user|customer)"
)
_ID_WORDS = {"id", "idcode", "pid", "uid", "nr"}


def suggestion(name: str) -> str | None:
    """One of the kinds above; or "weight in part", as for body_weight and nsig_sw."""
    plain = re.sub(r"[\s_.-]", "", name.casefold())
    found = next((kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, plain)), None)
    in_part = "scalefactor" in plain or _WEIGHT_WORDS.intersection(words_of(name))
    return found or ("weight in part" if in_part else None)


def names_a_subject(name: str) -> bool:
    words = "".join(words_of(name))
    rest = _SUBJECTS.sub("", words)
    return rest in _ID_WORDS or (rest != words and rest in {"", "no", "num", "number", "code", "name"})


def words_of(name: str) -> list[str]:
    """In lower case; the parts of snake_case and of camelCase."""
    return [word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+", name)]
