"""What is saved of a description, and the same in words."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from neyman.data.sample import DrawnFrom
from neyman.text import listing

_UNWEIGHTED = 0.999  # an effective size within this share of the rows is not worth printing


class SampleRecord(TypedDict):
    rows: int  # as given
    effective_rows: float
    units: int
    unit: str  # what makes a unit, in words; empty for a row
    changes: str  # how the rows that were used differ from those given, in words
    weight_column: str | None
    label_column: str | None
    label: str | None
    drawn_from: NotRequired[DrawnFrom]
    processes: NotRequired[dict[str, float]]  # the yield of each


class HoldoutRecord(TypedDict):
    rows: int
    columns: list[str]


class DescriptionRecord(TypedDict):
    roles: dict[str, str]  # of the columns that are no features
    group: list[str] | Literal[False] | None  # False for rows declared independent; None if the order was judged
    counts: bool | None
    paired: bool
    cut: str | None
    holdout: HoldoutRecord


class DescribedRecord(TypedDict):
    samples: list[SampleRecord]
    description: DescriptionRecord


def in_words(
    numeric: Sequence[str], text: Sequence[str], record: DescribedRecord, names: Sequence[str] = ("H0", "H1")
) -> list[tuple[str, str]]:
    """The columns and the samples, as labelled lines."""
    samples = [(name, _sample_in_words(own)) for name, own in zip(names, record["samples"])]
    return _columns_by_role(numeric, text, record["description"]) + samples


def how_drawn(source: DrawnFrom) -> str:
    files = f" in {source['files']:,} files" if source["files"] > 1 else ""
    return f"drawn at random from {source['rows']:,}{files}"


def _sample_in_words(sample: SampleRecord) -> str:
    rows, units, unit = sample["rows"], sample["units"], sample["unit"]
    weighted = sample["effective_rows"] < _UNWEIGHTED * rows and not sample["changes"]
    parts = [f"{rows:,} rows" + f" (effectively {sample['effective_rows']:,.0f})" * weighted]
    parts += [how_drawn(sample["drawn_from"])] if sample.get("drawn_from") else []
    parts += [f"where {sample['label_column']} is {sample['label']!r}"] if sample["label"] else []
    parts += [sample["changes"], f"in {units:,} {unit}" if unit.startswith(("groups", "stretches")) else unit]
    yields = [f"{total:.4g} of {name}" for name, total in sample.get("processes", {}).items()]
    return ", ".join(filter(None, parts)) + f"; expecting {', '.join(yields)}" * bool(yields)


def _columns_by_role(
    numeric: Sequence[str], text: Sequence[str], description: DescriptionRecord
) -> list[tuple[str, str]]:
    roles = {"numbers": list(numeric), "categories": list(text)}
    for name, role in description["roles"].items():
        roles.setdefault(role, []).append(name)
    rows = [(role, listing(names)) for role, names in roles.items() if names]
    holdout = description["holdout"]
    whole = f"equal {listing(holdout['columns'], 3)}" if holdout["columns"] else f"{holdout['rows']:,} adjacent rows"
    rows += [("cut", cut)] if (cut := description["cut"]) else []
    rows += [("holdout", f"takes {whole} together")] * bool(holdout["columns"] or holdout["rows"] > 1)
    return rows + [("paired", "the samples share rows, and with them their noise")] * description["paired"]
