"""What the order of one sample's rows says: nothing, a sort, joined samples, adjacent groups, or time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neyman.data.describing import pieces
from neyman.data.describing.adjacent import adjacent_groups
from neyman.data.describing.scaled import codes_of, is_coded, level_and_size, spaced
from neyman.data.sample import Sample
from neyman.stats.serial import scales_of
from neyman.text import listing

STRETCH = 6  # times T: with a quarter of each left out, neighbouring stretches have a correlation of 0.03
_JOINED, HIDDEN, RUNS = "joined from unlike parts", "sorted by something that is no column", "in runs of"
_LEAST_ROWS = 16
_FALSE_ALARM = 0.01  # by Chernoff's bound, which is about ten times too high
_LAX_Z = 3.0  # in standard errors, where the other sample has shown what to expect
_LEAST_EFFECT = 1.1  # a smaller design effect moves a level of 0.05 by under 0.012
_LEAST_LEFT_EFFECT = 1.3  # once a pattern is taken out, whose fit is never perfect
_MOST_VALUES, _LEAST_SERIES = 2**23, 16  # to look at closely
_ROWS_TO_CORRELATE = 2000
_LONG_PIECE = 100  # rows; files or weights that change sooner mark groups, and not processes
_MOST_WEIGHT_STEPS = 60
_SHORT_MEMORY = 1 / 40  # of a piece. Longer, and taking out the piece's mean would hide it
_VISIBLE_MEMORY = 1 / 5  # the same, where columns show that the table was put in order, and there is no clock
_LONG_MEMORY = 1 / 100  # of the rows. With no clock, a longer one must show in a measurement to count as time
_PLAIN_WANDER = 0.5  # the correlation of neighbouring rows
_WINDOW = 64  # rows, through which a line takes out any slow pattern
_NEAR = _WINDOW / 8  # the longest memory that such a window still shows
_ONE_SCALE = 0.5  # taken off the critical z where only neighbouring rows are judged, since that is fewer tests
_DERIVED = 0.01  # a series with no more of its variance left is a function of the sort's key


@dataclass(frozen=True)
class Order:
    pattern: str = ""  # what orders the rows without making them dependent
    cuts: np.ndarray | None = None  # the first rows of adjacent groups
    memory: float = 0.0  # T of a series in time, in rows
    effect: float = 1.0  # its largest design effect
    slowest: str = ""  # the column with the longest memory

    @classmethod
    def of_stretches(cls, length: int) -> Order:
        """With the memory that gives stretches of this length. Correlations e^(−lag/T) have a design effect near 2T."""
        return cls(memory=length / STRETCH, effect=2 * length / STRETCH)

    @classmethod
    def as_if_in_time(cls, size: float) -> Order:
        """With the design effect of groups of so many equal rows."""
        return cls(memory=size / 2, effect=size)

    @property
    def dependent(self) -> bool:
        return self.cuts is not None or self.memory > 0


@dataclass(frozen=True)
class _Series:
    values: np.ndarray  # (series, row), each of mean 0 and variance 1 at first
    names: list[str]  # the column of each
    critical: float  # the z that chance does not reach in so many series and scales

    def memory(self, least_effect: float, longest: float = np.inf) -> Order:
        if not len(self.values):
            return Order()
        scales = scales_of(self.values, longest)
        memory, effect = scales.memory(self.critical)
        if effect.max() < least_effect and len(scales.z):  # a weak likeness in many columns adds up
            some = self.values[:, :_ROWS_TO_CORRELATE]
            some = some / (np.linalg.norm(some, axis=1, keepdims=True) + 1e-30)
            z = scales.z.sum(axis=1, keepdims=True) / (np.linalg.norm(some @ some.T) + 1e-30)
            leading = scales.z[z.argmax()] >= np.median(scales.z[z.argmax()])
            correlation, inflation = (
                own[:, leading].mean(axis=1, keepdims=True) for own in (scales.correlation, scales.inflation)
            )
            memory, effect = replace(scales, z=z, correlation=correlation, inflation=inflation).memory(self.critical)
        memory = memory * (effect >= least_effect)
        return Order("", None, float(memory.max()), float(effect.max()), self.names[memory.argmax()])


def critical_z(tests: float, level: float) -> float:
    """What the largest of so many normal values passes at most that often, by P(Z > z) ≤ exp(−z²/2)."""
    return float(np.sqrt(2 * np.log(tests / level)))


_Explained = tuple[str, _Series, float]  # patterns in words, what they leave, and the length of their pieces


def order_of(
    features: Mapping[str, np.ndarray], weights: np.ndarray, seams: np.ndarray, timed: bool, lax: bool = False
) -> Order:
    """`seams` are where files or processes were joined. `timed` says that a clock runs along the rows."""
    if len(weights) < _LEAST_ROWS or not features:
        return Order()
    columns = {name: codes_of(own) for name, own in features.items()}
    texts = [name for name, own in features.items() if own.dtype == object]
    series = _suspects(columns, lax)
    if not (plain := series.memory(_LEAST_EFFECT)).dependent:
        return Order()
    named, unexplained = "", series  # by the patterns that columns spell out, and that chance cannot fake
    nearest = None  # the best account so far, unless a further pattern explains all
    for pattern, rest, piece in _patterns(series, columns, _known_cuts(seams, weights, series.values), timed, texts):
        named, unexplained = (named, unexplained) if pattern.endswith((_JOINED, HIDDEN)) else (pattern, rest)
        left = rest.memory(_LEAST_LEFT_EFFECT)
        left = (
            left
            if left.dependent
            else replace(rest, critical=rest.critical - _ONE_SCALE).memory(_LEAST_LEFT_EFFECT, longest=1)
        )
        too_faint = left.memory > _NEAR and not timed and not _wanders(rest, columns, True)
        if not left.dependent:
            return Order(pattern)
        if too_faint and (named or left.memory <= _SHORT_MEMORY * piece):
            nearest = _of_neighbours(rest, columns, pattern)
        elif left.memory <= _SHORT_MEMORY * piece:
            return replace(_grouped(rest, left), pattern=pattern)
        elif named and not timed and left.memory <= _VISIBLE_MEMORY * piece:
            hidden = 1 + left.memory / (_VISIBLE_MEMORY * piece)  # by taking out the pieces' means
            nearest = replace(left, pattern=pattern, memory=hidden * left.memory, effect=hidden * left.effect)
    if nearest:
        return nearest
    # With no clock, rows of text or mostly of whole numbers are far likelier a survey than a log.
    survey = bool(texts) or 2 * sum(map(is_coded, columns.values())) >= len(columns)
    arranged = bool(named) or survey or not all(map(pieces.rises_as_it_falls, columns.values()))
    if (
        timed
        or _wanders(unexplained, columns, arranged)
        or (not arranged and plain.memory < _LONG_MEMORY * len(weights))
    ):
        return _grouped(series, plain)
    return _of_neighbours(unexplained, columns, named or HIDDEN)


def _of_neighbours(series: _Series, columns: Mapping[str, np.ndarray], pattern: str) -> Order:
    """For a table that was put in order in a way too intricate to retrace, only close neighbours can be judged."""
    windows = np.arange(_WINDOW, series.values.shape[1] - _WINDOW // 2, _WINDOW)
    no_keys = np.array([pieces.rises_as_it_falls(columns[name]) for name in series.names], bool)
    names = [name for name, kept in zip(series.names, no_keys) if kept]
    rest = _Series(pieces.without_lines(series.values[no_keys], windows), names, series.critical)
    near = rest.memory(_LEAST_LEFT_EFFECT, longest=_NEAR)
    near = _grouped(rest, replace(near, memory=min(near.memory, _NEAR))) if near.dependent else near
    return replace(near, pattern=pattern)


def _wanders(series: _Series, columns: Mapping[str, np.ndarray], arranged: bool) -> bool:
    """Whether a measurement has a long memory. In a table that is arranged, it must be most of its variance."""
    if not len(series.values):
        return False
    scales = scales_of(series.values)
    slow = (scales.memory(series.critical)[0] > _NEAR) & (scales.correlation[0] > _PLAIN_WANDER * arranged)
    return any(pieces.is_sensor(columns[name]) for name in {name for name, own in zip(series.names, slow) if own})


def _grouped(series: _Series, order: Order) -> Order:
    alike = scales_of(series.values, 1).z[0]
    cuts = adjacent_groups(series.values[alike >= min(_LAX_Z, np.median(alike))])
    return order if cuts is None else Order(cuts=cuts)


def _suspects(columns: Mapping[str, np.ndarray], lax: bool) -> _Series:
    """Every column's level and size; or of a large table, those that show most of a pattern."""
    rows = len(next(iter(columns.values())))
    chosen, room = spaced(rows), max(_MOST_VALUES // rows, _LEAST_SERIES)
    kept: list[tuple[float, str, np.ndarray]] = []
    for name, column in columns.items():
        both = level_and_size(column, chosen)
        strengths = scales_of(both).z.max(axis=0) if 2 * len(columns) > room else (0, 0)
        kept += [(z, name, own) for z, own in zip(strengths, both) if own.min() < own.max()]
        kept = sorted(kept, key=lambda entry: -entry[0])[:room] if len(kept) > room else kept
    values = np.reshape([own for _, _, own in kept], (len(kept), rows)).astype(np.float32, copy=False)
    values -= values.mean(axis=1, keepdims=True)
    values /= np.sqrt(np.einsum("ij,ij->i", values, values) / rows)[:, None] + np.float32(1e-30)
    tests = 2 * len(columns) * np.log2(rows / 4)  # a level and a size, at each scale
    return _Series(values, [name for _, name, _ in kept], _LAX_Z if lax else critical_z(tests, _FALSE_ALARM))


def _patterns(
    series: _Series, columns: Mapping[str, np.ndarray], known: np.ndarray, timed: bool, texts: Sequence[str]
) -> Iterator[_Explained]:
    """Ways in which independent rows could have come to look so, each on top of those before it."""
    rows, cuts, patterns = series.values.shape[1], known, list[str]()

    def taken_out(pattern: str, more: np.ndarray, keys: Sequence[str] = (), lines: bool = False) -> _Explained:
        nonlocal series, cuts
        cuts = np.union1d(cuts, more).astype(int)
        rest = (pieces.without_lines if lines else pieces.without_means)(series.values, cuts)
        own = ~np.isin(series.names, keys) & (rest.var(axis=1) > _DERIVED)
        series = _Series(rest[own], [name for name, kept in zip(series.names, own) if kept], series.critical)
        patterns.append(pattern)
        return ", ".join(dict.fromkeys(patterns)), series, pieces.typical_piece(cuts, rows)

    if len(known):
        yield taken_out(_JOINED, known)
    keys, ties, smooth = pieces.sort_keys(columns, cuts)
    if timed and not smooth:  # along a clock, runs and steps are states that last
        return
    others = {name: own for name, own in columns.items() if name not in keys or not smooth}
    names, changes = pieces.strata({} if timed else others, texts)
    if keys and not smooth:
        yield taken_out(f"sorted by {listing(keys)}", ties, keys)
    if names := [name for name in names if name not in keys]:
        yield taken_out(f"{RUNS} {listing(names)}", changes, names)
        keys, ties, smooth = pieces.sort_keys(columns, cuts)
    if keys and (smooth or names):
        yield taken_out(
            f"sorted by {listing(keys)}", np.r_[ties, pieces.even_cuts(rows)[: smooth * rows]], keys, smooth
        )
    if len(series.values) and not timed and len(steps := _sharp_steps(series.values, cuts, pieces.MOST_JOINED - 1)):
        yield taken_out(_JOINED, steps)
    if len(series.values) and not timed:
        noise = _noise(pieces.without_lines(series.values, even := pieces.even_cuts(rows)))
        if pieces.is_plain_trend(series.values / noise[:, None], even):
            yield taken_out(HIDDEN, even, lines=True)


def _sharp_steps(values: np.ndarray, known: np.ndarray, most: int) -> np.ndarray:
    """Cuts that stand out from the noise, and explain more than a smooth curve can."""
    cuts, _ = pieces.step_cuts(values, known, most)
    scaled = values / _noise(pieces.without_means(values, np.union1d(known, cuts)))[:, None]
    cuts, gains = pieces.step_cuts(scaled, known, most)
    price = 2 * len(values) + 2 * np.log(values.shape[1])  # Akaike's for the means, and Schwarz's for the place
    count = int(np.cumsum(np.r_[0, gains - 2 * price]).argmax())  # twice, as steps are also found in plain noise
    better = np.sum(gains[:count] - price) + price > pieces.gain_of_a_curve(scaled)  # a near tie goes to the steps
    return np.sort(cuts[:count]) if better else cuts[:0]


def _noise(rest: np.ndarray) -> np.ndarray:
    """The long-run standard deviation, with a floor for what is constant within each piece."""
    return np.sqrt((rest.var(axis=1) + _DERIVED) * scales_of(rest).memory(_LAX_Z)[1]).astype(np.float32)


def seams_of(sample: Sample) -> np.ndarray:
    """The first row of each process but the first; and of each file, unless they are short enough to be groups."""
    files = sample.table.file_starts
    files = files if len(sample) >= _LONG_PIECE * len(files) or len(files) < pieces.MOST_JOINED else files[:0]
    return np.union1d(files, sample.processes.starts) if sample.processes else files


def _known_cuts(seams: np.ndarray, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Where a new file starts, or a process with another weight."""
    rows, sizes = len(weights), np.log(np.abs(weights) + 1e-300)
    changes = np.flatnonzero(np.diff(sizes)) + 1
    if len(changes) * _LONG_PIECE > rows:
        sizes = np.maximum(sizes, np.median(sizes) - 20)
        standard = ((sizes - sizes.mean()) / (sizes.std() + 1e-30)).astype(np.float32)[None]
        stepped = scales_of(standard).z.max() > 2 * _LAX_Z
        changes = (
            _sharp_steps(standard, seams[:0], min(_MOST_WEIGHT_STEPS, rows // _LONG_PIECE)) if stepped else changes[:0]
        )
        changes = np.array([_sharpened(cut, standard, values) for cut in changes.tolist()])
    return np.union1d(seams, changes).astype(int)


def _sharpened(cut: int, *series: np.ndarray) -> int:
    """Scattered weights place a step only roughly, and rows on its wrong side would look like a group."""
    start = max(cut - _LONG_PIECE, 0)
    near = np.vstack([own[:, start : cut + _LONG_PIECE] for own in series])
    noise = np.diff(near).std(axis=1, keepdims=True)
    found, _ = pieces.step_cuts(near / np.where(noise > 0, noise, 1), np.zeros(0, int), 1)
    return start + int(found[0]) if len(found) else cut
