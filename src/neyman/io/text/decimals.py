"""Each column's decimal mark, as the rows so far have shown it."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from neyman.data.arrow import bytes_of
from neyman.data.conversion import any_match, decimal_mark
from neyman.data.spellings import kind_of
from neyman.data.table import DECIMAL_ADVICE
from neyman.errors import NeymanError

_FIELDS_TRIED_FIRST = 200  # most columns show their mark at once
_DOTTED = r"^\s*[-+−]?[1-9]\d{0,2}(\.\d{3})+\s*$"
# A format that writes 1.500 for one and a half also writes 950 as 950.000. So these two together suggest thousands.
_PADDED, _BARE = r"[-+−]?[1-9]\d{0,2}\.\d\d0", r"[-+−]?[1-9]\d{0,2}"


class Decimals:
    """A column that does not show its mark has that of the others. Semicolons go with decimal commas as a rule."""

    def __init__(self, head: Mapping[str, list[str]], given: str | None, separator: str, origin: str) -> None:
        self.marks: dict[str, str | None] = dict.fromkeys(head, given)
        self._origin, self._separator, self._doubts = origin, separator, dict[str, str]()
        self._may_group = separator == ";"  # whether a point in doubt is refused, unless some column proves it
        self._open = [k for k, own in head.items() if not given and {*map(kind_of, own[-20:])} <= {"number", "gap"}]

    def learn(self, columns: Mapping[str, pa.Array]) -> None:
        for name in self._open:
            if b"." in (text := bytes_of(fields := columns[name])) or b"," in text:
                self.marks[name] = decimal_mark(fields[:_FIELDS_TRIED_FIRST]) or decimal_mark(fields)
                if self.marks[name] == ".":
                    self._doubts.pop(name, None)
                elif not self.marks[name] and len(dotted := fields.filter(pc.match_substring_regex(fields, _DOTTED))):
                    self._doubts.setdefault(name, dotted[0].as_py())
                    self._may_group |= (
                        self._separator != "," and any_match(dotted, _PADDED) and any_match(fields, _BARE)
                    )
        self._open = [name for name in self._open if not self.marks[name]]
        commas = "," in self.marks.values()
        if commas or (self._may_group and "." not in self.marks.values()):
            for name, doubt in self._doubts.items():
                place = f"Column {name!r} of {self._origin}"
                raise NeymanError(f"{place} has {doubt!r}, whose point may group thousands. {DECIMAL_ADVICE}")
        if commas:
            self.marks |= dict.fromkeys(self._open, ",")
            self._open = []
