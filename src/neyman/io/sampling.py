"""A bounded random part of samples that are too large to hold, drawn in one pass."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from neyman.data.column_subset import ColumnSubset
from neyman.data.expressions import Typed
from neyman.data.labels import Labels
from neyman.data.sample import Sample, weighted
from neyman.data.table import Table, concatenate
from neyman.errors import require_count, require_seed
from neyman.io.files import ALL, Files
from neyman.io.sources import SampleLike, WeightsLike, as_files, as_sample, as_table
from neyman.memory import release_freed_memory

MOST_ROWS, MOST_CELLS = 2_000_000, 42_000_000  # by default: a judgement, of accuracy against memory and time
_SLACK = 1.2  # a reservoir may overfill by this factor, so that it is not sorted for each piece
ALL_ROWS = 2**31 - 1


@dataclass
class _Reservoir:
    """Priority sampling (Duffield, Lund and Thorup, 2007).

    A row of weight w has the priority |w|/u, with u uniform on (0, 1]. The k rows of highest priority are kept, and
    τ is the next priority. Giving each the weight sign(w)·max(|w|, τ) leaves every weighted sum unbiased, and wastes
    no place on a light row. Equal weights give a simple random sample.
    """

    rng: np.random.Generator
    parts: list[tuple[Sample, np.ndarray]] = field(default_factory=list)
    threshold: float = 0.0
    seen: int = 0
    held: int = 0

    def add(self, piece: Sample) -> None:
        priority = np.abs(piece.weights) / (1 - self.rng.random(len(piece)))
        self.seen += len(piece)
        self.parts.append(self._passing(piece, priority))
        self.held += len(self.parts[-1][1])

    def trim(self, room: int, slack: float) -> None:
        if self.held > room * slack:
            priorities = np.concatenate([priority for _, priority in self.parts])
            self.threshold = max(float(np.partition(priorities, -room - 1)[-room - 1]), np.finfo(float).tiny)
            for k, part in enumerate(self.parts):
                self.parts[k] = self._passing(*part)
            self.held = sum(len(priority) for _, priority in self.parts)

    def sample(self, origin: str, files: int) -> Sample:
        tables, first = [part.table for part, _ in self.parts], self.parts[0][0]
        weights = np.concatenate([part.weights for part, _ in self.parts])
        self.parts.clear()
        sample = replace(first, table=concatenate(tables, origin), weights=weights)
        if not self.threshold:
            return sample
        release_freed_memory()
        raised = np.sign(weights) * np.maximum(np.abs(weights), self.threshold)
        return replace(sample, weights=raised, drawn_from={"rows": self.seen, "files": files})

    def _passing(self, piece: Sample, priority: np.ndarray) -> tuple[Sample, np.ndarray]:
        kept = priority > self.threshold
        return (piece.take(kept), priority[kept]) if self.threshold else (piece, priority)


def bounded_samples(
    sources: Sequence[SampleLike],
    weights: Sequence[WeightsLike],
    max_rows: int | None,
    seed: int,
    subset: ColumnSubset,
    names: Sequence[str],
) -> tuple[Sample, ...]:
    """The samples, with at most `max_rows` rows together. What is already in memory has no bound by default."""
    files = [as_files(source) for source in sources]
    if (max_rows is None or max_rows is ALL_ROWS) and not any(files):
        return tuple(map(as_sample, sources, weights, names))
    origins = [own.origin if own else role for own, role in zip(files, names)]
    pieces = (
        (side, piece)
        for side, own in enumerate(files)
        for piece in (
            _weighted_pieces(own, weights[side], subset)
            if own
            else [as_sample(sources[side], weights[side], origins[side])]
        )
    )
    sides = _filled(pieces, max_rows, seed)
    return tuple(sides[k].sample(origins[k], len(own.paths) if own else 0) for k, own in enumerate(files))


def split_by_label(
    source: SampleLike,
    label: str | int,
    *,
    signal: object = None,
    weights: WeightsLike = None,
    max_rows: int | None = None,
    seed: int = 0,
) -> tuple[Sample, Sample]:
    """The H0 and H1 rows of one table, as two samples.

    Parameters
    ----------
    source
        A frame, a dict of columns, an array, or files.
    label
        The column that holds the class, by name or by position.
    signal
        The label of H1. By default the one that reads as such ("s", "signal", "true", ...), or else the greater.
    weights
        An array, a column's name or an expression.
    max_rows
        The size of a random part to draw as the rows are read. By default all are kept.
    seed
        Of that draw.

    Examples
    --------
    >>> import neyman as ny
    >>> h0, h1 = ny.split_by_label({"mass": [91.2, 125.1, 90.7], "class": ["b", "s", "b"]}, "class")
    >>> len(h0), h1.table["mass"].tolist()
    (2, [125.1])
    """
    h0, h1 = bounded_classes(
        source, Labels(label, signal), (weights, weights), ALL_ROWS if max_rows is None else max_rows, seed
    )
    return h0, h1


def bounded_classes(
    source: SampleLike,
    labels: Labels,
    weights: Sequence[WeightsLike],
    max_rows: int | None,
    seed: int,
    subset: ColumnSubset = ALL,
) -> tuple[Sample, ...]:
    """Of one labelled table. A weight that both classes share steers the draw; those of one class come after it."""
    files, alike = (
        as_files(source),
        weights[0] is weights[1] or (isinstance(weights[0], str) and weights[0] == weights[1]),
    )
    subset, shared = subset.plus([labels.column, *weights]).comparing(weights), weights[0] if alike else None
    whole = _weighted_pieces(files, shared, subset) if files else [weighted(Sample.of(as_table(source)), shared)]
    sides = _filled((part for piece in whole for part in labels.split(piece)), max_rows, seed)
    origin, count = (files.origin, len(files.paths)) if files else ("the input", 0)
    samples = tuple(sides[k].sample(origin, count) for k in labels.order(origin))
    return samples if alike else tuple(map(weighted, samples, weights, strict=True))


def _weighted_pieces(files: Files, weights: WeightsLike, subset: ColumnSubset) -> Iterator[Sample]:
    if weights is None or isinstance(weights, str):
        for table in files.chosen(subset.plus([weights]).comparing([weights])):
            yield (piece := weighted(Sample.of(table), weights))
            if isinstance(piece.weight_column, Typed):  # the first piece settles what an expression means
                weights = piece.weight_column
    else:
        yield weighted(Sample.of(files.table(subset)), weights)  # an array goes with all the rows


def _filled(pieces: Iterable[tuple[int, Sample]], max_rows: int | None, seed: int) -> dict[int, _Reservoir]:
    """Each class has an equal part of the room, and of whatever the others leave."""
    require_seed(seed)
    if max_rows is not None:
        require_count("max_rows", max_rows, least=10)
    sides: dict[int, _Reservoir] = {}

    def trim(slack: float) -> None:
        for own in sides.values():
            taken = np.cumsum([0, *sorted(other.seen for other in sides.values() if other is not own)])
            own.trim(max(int(np.max((room - taken) // np.arange(len(sides), 0, -1))), 1), slack)

    room = max_rows or 0
    for side, piece in pieces:
        room = room or _default_room(piece.table)
        if side not in sides:
            sides[side] = _Reservoir(np.random.default_rng([seed, 7, side]))
        sides[side].add(piece)
        trim(_SLACK)
    trim(slack=1)
    return sides


def _default_room(table: Table) -> int:
    return min(MOST_ROWS, MOST_CELLS // max(len(table.columns), 1))
