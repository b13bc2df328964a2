"""A table's columns as the numbers that a detector works on. A column of text gives a flag for each status."""

import re
import unicodedata
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from neyman.data.schema import Schema
from neyman.data.spellings import folded, spelled
from neyman.data.table import Table
from neyman.monitoring.logs.times import Times

LEAST_READINGS = 20  # of a column, for it to be judged; they give its spread to a sixth
# Judgements: each flag costs time and rows to learn from, and a status that has none cannot be told from a new one.
_MOST_STATUSES = 32  # of a column whose every status has a flag
MOST_GIVEN_STATUSES = 100
_MOST_SEEN_ONCE = 2  # more, and new ones are to be expected (Good, 1953)
_COMMONEST, _LEAST_SIGHTINGS = 12, 3  # otherwise these have a flag, and the rest share one
_MOST_UNFLAGGED, _NEW_AMONG_MANY = 1000, 10.0  # that flag's value for a new status: far outside its 0 and 1


class Rows(NamedTuple):
    watched: np.ndarray  # (row, channel)
    given: np.ndarray
    seconds: np.ndarray
    stamps: np.ndarray | None = None
    texts: dict[str, np.ndarray] | None = None  # the watched statuses, as they were written

    def take(self, rows: np.ndarray | slice) -> Rows:
        stamps, texts = self.stamps, self.texts and {name: own[rows] for name, own in self.texts.items()}
        return Rows(
            self.watched[rows], self.given[rows], self.seconds[rows], None if stamps is None else stamps[rows], texts
        )


@dataclass(frozen=True)
class Channels:
    schema: Schema  # of every column that is read: the watched ones, the given ones, and those that name a machine
    given: Sequence[str] = ()
    by: Sequence[str] = ()
    # The commonest first, which has no flag. In its place stands one for all that are not listed.
    statuses: dict[str, list[str]] = field(default_factory=dict)
    closed: Sequence[str] = ()  # the columns whose recording had no status but those listed
    missing: float | None = None
    times: Times = field(default_factory=Times)
    unflagged: dict[str, list[str]] = field(default_factory=dict)  # of columns whose other statuses are all known

    @cached_property
    def watched(self) -> list[str]:
        return [name for name in self.schema.columns if name not in (*self.given, *self.by)]

    @cached_property
    def names(self) -> list[str]:
        """The column of each watched channel."""
        return [name for name in self.watched for _ in self.statuses.get(name, [name])]

    @cached_property
    def given_names(self) -> list[str]:
        """The column of each given channel."""
        return [name for name in self.given for _ in self.statuses.get(name, [name])]

    @cached_property
    def are_plain(self) -> bool:
        return not (self.given or self.by or self.statuses)

    def rows(self, table: Table) -> Rows:
        own = dict(zip(self.schema.columns, self.schema.match(table)))
        texts = {name: table.text(own[name]) for name in self.statuses}

        def plain(names: Sequence[str]) -> np.ndarray:
            return self.readings(table.numbers([own[name] for name in names], finite=False))

        def numbers(names: Sequence[str]) -> np.ndarray:
            if not any(name in texts for name in names):
                return plain(names)
            return np.hstack([self._flags(k, texts[k]) if k in texts else plain([k]) for k in names])

        stamps, seconds = self.times.read(table)
        return Rows(numbers(self.watched), numbers(self.given), seconds, stamps, texts)

    def readings(self, numbers: np.ndarray) -> np.ndarray:
        readings = np.array(numbers, float, order="C")
        if self.missing is not None:
            with np.errstate(over="ignore"):  # in the column's own type, as the mark was rounded to that
                readings[numbers == self.missing] = np.nan
        return readings

    def machines(self, table: Table) -> dict[str, np.ndarray]:
        """Each one's rows, in their order."""
        if not self.by:
            return {"": np.arange(len(table))}
        own = dict(zip(self.schema.columns, self.schema.match(table)))
        texts = [table.text(own[name]).tolist() for name in self.by]
        keys, names = list(zip(*texts)) if len(texts) > 1 else texts[0], dict[str, int]()
        codes = {key: names.setdefault(machine_name(key), len(names)) for key in dict.fromkeys(keys)}
        coded = np.fromiter(map(codes.__getitem__, keys), np.int32, len(keys))
        return dict(zip(names, np.split(np.argsort(coded, kind="stable"), np.bincount(coded).cumsum()[:-1])))

    def _flags(self, name: str, texts: np.ndarray) -> np.ndarray:
        listed = self.statuses[name]
        texts = respelled(texts, [*listed, *self.unflagged.get(name, ())])
        flags = np.array([texts == status for status in listed], float).T
        other = ~flags.any(axis=1)
        flags[:, 0] = other
        if name in self.closed and name not in self.given:  # each new status is a level of its own
            flags[other, 0] += [zlib.crc32(text.encode()) / 2**32 for text in texts[other]]
        elif name in self.unflagged:
            known = set(self.unflagged[name])  # np.isin would compare the texts with each status in turn
            flags[other, 0] = [1.0 if text in known else _NEW_AMONG_MANY for text in texts[other]]
        if "" not in listed:
            flags[texts == ""] = np.nan
        return flags


def machine_name(key: object) -> str:
    """A fraction is the same machine whether it was read as text or as a number."""
    parts = map(spelled, key if isinstance(key, tuple) else [key])
    name = "/".join(spelled(float(own)) if re.fullmatch(r"\d+\.\d+", own) else own for own in parts)
    return unicodedata.normalize("NFC", name)


def respelled(texts: np.ndarray, known: Sequence[str]) -> np.ndarray:
    """A text that differs from a known one only in its letter case, or in how its accents are stored, is that one."""
    if not (unknown := set(listed := texts.tolist()).difference(known)):
        return texts
    spelling = {folded(text): text for text in reversed(known)}
    changes = {text: spelling[folded(text)] for text in unknown if folded(text) in spelling}
    return np.array([changes.get(text, text) for text in listed], object) if changes else texts


def in_one_spelling(texts: np.ndarray) -> np.ndarray:
    """The commonest of each."""
    rarest_first = reversed(Counter(texts.tolist()).most_common())
    return respelled(texts, list({folded(text): text for text, _ in rarest_first}.values()))


def counted(texts: np.ndarray) -> Counter[str]:
    """Where a column is mostly empty or says None, as one of warnings does, that is its usual status and not a gap."""
    counts = Counter(texts.tolist())
    return counts if 2 * counts[""] > len(texts) else counts - Counter({"": counts[""]})


def given_statuses_of(counts: Counter[str]) -> tuple[list[str], bool]:
    """Those that get a flag, and whether there are no others. A given flag costs no false alarms."""
    if _are_all_seen(counts, MOST_GIVEN_STATUSES):
        return [text for text, _ in counts.most_common()], True
    return [text for text, count in counts.most_common(MOST_GIVEN_STATUSES) if count >= _LEAST_SIGHTINGS], False


def statuses_of(counts: Counter[str], room: int) -> tuple[list[str], bool]:
    """Those that get a flag, and whether there are no others. There is `room` for so many flags."""
    if _are_all_seen(counts, min(_MOST_STATUSES, room)):
        return [text for text, _ in counts.most_common()], True
    return [text for text, count in counts.most_common(_COMMONEST) if count >= _LEAST_SIGHTINGS], False


def unflagged_of(counts: Counter[str], flagged: list[str]) -> list[str] | None:
    """The other statuses; None if new ones are to be expected."""
    return sorted(counts.keys() - set(flagged)) if _are_all_seen(counts, _MOST_UNFLAGGED) else None


def recurring_share(counts: Counter[str]) -> float:
    """Of the rows with a text, those whose text is seen often enough to be a status."""
    return sum(count for count in counts.values() if count >= _LEAST_SIGHTINGS) / max(counts.total(), 1)


def _are_all_seen(counts: Counter[str], most: int) -> bool:
    return len(counts) <= most and list(counts.values()).count(1) <= _MOST_SEEN_ONCE
