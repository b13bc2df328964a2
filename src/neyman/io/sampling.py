"""A bounded random part of samples that are too large to hold, drawn in one pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from neyman.data.column_subset import ColumnSubset
from neyman.data.expressions import Typed
from neyman.data.labels import Labels
from neyman.data.sample import Sample, weighted
from neyman.data.table import concatenate
from neyman.errors import NeymanError
from neyman.io.files import ALL, Files
from neyman.io.processes import Processes
from neyman.io.reservoir import ALL_ROWS, Piece, filled, pieces_of
from neyman.io.sources import SampleLike, WeightsLike, as_files, as_processes, as_sample, as_table

type Weigher = Callable[[Sample], Sample]  # which finds the weights of a piece of files


def bounded_samples(
    sources: Sequence[SampleLike],
    weights: Sequence[WeightsLike],
    max_rows: int | None,
    seed: int,
    subset: ColumnSubset,
    names: Sequence[str],
    usual: Sequence[Weigher] | None = None,
) -> tuple[Sample, ...]:
    """The samples, with at most `max_rows` rows together. What is already in memory has no bound by default.

    `usual` weighs the files that were given no weights.
    """
    lazy = list(map(as_lazy, sources, names, weights))
    if max_rows is None and not any(map(files_in, lazy)):
        max_rows = ALL_ROWS
    if max_rows is ALL_ROWS and not any(lazy):
        return tuple(map(as_sample, sources, weights, names))
    readings = {side: own.reading(subset) for side, own in enumerate(lazy) if isinstance(own, Processes)}

    def pieces() -> Iterator[tuple[int, int, Piece]]:
        for side, own in enumerate(lazy):
            if side in readings:
                yield from ((side, *numbered) for numbered in readings[side].pieces())
            elif isinstance(own, Files):
                weigher = usual[side] if usual and weights[side] is None else None
                yield from ((side, 0, piece) for piece in _weighted_pieces(own, weights[side], subset, weigher))
            else:
                yield side, 0, Piece(as_sample(sources[side], weights[side], names[side]))

    sides = filled(pieces(), max_rows, seed)
    return tuple(
        readings[side].sample(sides[side])
        if side in readings
        else sides[side][0].sample(*((own.origin, len(own.paths)) if isinstance(own, Files) else (names[side], 0)))
        for side, own in enumerate(lazy)
    )


def whole_sample(source: SampleLike, weights: WeightsLike, role: str) -> Sample:
    """As `as_sample`, but the rest of a holdout knows what it is a part of."""
    return as_sample(bounded_samples([source], [weights], ALL_ROWS, 0, ALL, [role])[0], None, role)


def as_lazy(source: object, role: str, weights: object = None) -> Files | Processes | None:
    """None for plain rows that are in memory."""
    return as_processes(source, role, weights) or as_files(source)


def files_in(source: object) -> list[Files]:
    return source.files if isinstance(source, Processes) else [source] if isinstance(source, Files) else []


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
    if as_processes(source, "the input"):
        raise NeymanError("Processes are not split by a label. Give each class its own.")
    files, alike = (
        as_files(source),
        weights[0] is weights[1] or (isinstance(weights[0], str) and weights[0] == weights[1]),
    )
    subset, shared = subset.plus([labels.column, *weights]).comparing(weights), weights[0] if alike else None
    whole = _weighted_pieces(files, shared, subset) if files else [Piece(weighted(Sample.of(as_table(source)), shared))]
    parts = ((k, 0, Piece(part, used)) for rows, used in whole for k, part in labels.split(rows))
    sides = filled(parts, max_rows, seed)
    origin, count = (files.origin, len(files.paths)) if files else ("the input", 0)
    samples = tuple(sides[k][0].sample(origin, count) for k in labels.order(origin))
    return samples if alike else tuple(map(weighted, samples, weights, strict=True))


def _weighted_pieces(
    files: Files, weights: WeightsLike, subset: ColumnSubset, usual: Weigher | None = None
) -> Iterator[Piece]:
    if weights is None or isinstance(weights, str):
        for table, passed, kept in files.counted(subset.plus([weights]).comparing([weights])):
            sample = weighted(Sample.of(table.where(passed)), weights)
            if isinstance(sample.weight_column, Typed):  # the first piece settles what an expression means
                weights = sample.weight_column
            yield from pieces_of(usual(sample) if usual else sample, kept[passed])
    else:  # an array goes with the chosen rows, so those that are set aside can only be counted
        parts = [(table.where(passed & kept), passed.sum()) for table, passed, kept in files.counted(subset)]
        sample = weighted(Sample.of(concatenate([table for table, _ in parts], files.origin)), weights)
        yield Piece(replace(sample, scale=float(sum(count for _, count in parts) / max(len(sample), 1))))
