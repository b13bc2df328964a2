"""The cut on log r of the greatest expected significance. Half of the units choose it, and the rest measure it."""

from dataclasses import dataclass

import numpy as np

from neyman.data.describing.description import Description
from neyman.stats.significance import asimov_significance, asimov_slopes, yields_by_cut
from neyman.stats.units import Units
from neyman.text import aligned


@dataclass(frozen=True, repr=False)
class BestCut:
    """Yields are those of all the rows. Each error is one standard error, from the size of the simulation."""

    cut: float  # rows pass if their log r is above it
    significance: float  # Asimov's, for a background that is known exactly
    significance_error: float
    signal: float
    signal_error: float
    background: float
    background_error: float
    processes: dict[str, tuple[float, float]]  # each one's yield and its error

    def figures(self) -> list[tuple[str, str]]:
        yields = {"signal": (self.signal, self.signal_error), "background": (self.background, self.background_error)}
        return [
            ("best cut", f"log r > {self.cut:.4g}, chosen on half of the rows and measured on the others"),
            ("expected Z", f"{self.significance:.3g} ± {self.significance_error:.2g}, with the weights as yields"),
            *((f"{name} past it", f"{total:.4g} ± {error:.2g}") for name, (total, error) in yields.items()),
            *((f"yield of {name}", f"{total:.4g} ± {error:.2g}") for name, (total, error) in self.processes.items()),
        ]

    def __repr__(self) -> str:
        return aligned(self.figures())


def find_best_cut(described: Description, scores: np.ndarray) -> BestCut | None:
    """None where H0 has too few rows. `scores` are for the rows of both samples."""
    y, yields = described.y, np.concatenate([side.yields for side in described.samples])
    process, process_names = _processes(described)
    measuring = described.units.positions(process, np.random.default_rng(0)) < 0.5
    choosing = ~measuring
    cut = _chosen(scores[choosing], _scaled(yields, process, choosing), y[choosing], described.units.take(choosing))
    if cut is None:
        return None
    yields, process, y = _scaled(yields, process, measuring), process[measuring], y[measuring]
    units, passed = described.units.take(measuring), scores[measuring] > cut
    totals, terms, unseen = _passing(yields, passed, process, len(process_names))
    is_signal = np.bincount(process, y, len(totals)) > 0
    signal, background = float(totals[is_signal].sum()), float(totals[~is_signal].sum())
    if not background > 0:
        return None

    def error(slopes: np.ndarray) -> float:
        """Of a sum of the processes' yields, each times its slope."""
        return float(np.sqrt(units.variance(terms * slopes[process]) + unseen @ slopes**2))

    each = zip(process_names, totals.tolist(), np.eye(len(totals)))
    return BestCut(
        cut,
        float(asimov_significance(signal, background)),
        error(np.where(is_signal, *asimov_slopes(signal, background))),
        signal,
        error(1.0 * is_signal),
        background,
        error(1.0 * ~is_signal),
        {name: (total, error(own)) for name, total, own in each if name is not None},
    )


def _processes(described: Description) -> tuple[np.ndarray, list[str | None]]:
    """Each row's process, numbered through both samples; and their names. Plain rows are one with no name."""
    numbers, found = [], list[str | None]()
    for side, role in zip(described.samples, described.names):
        numbers.append(len(found) + (side.processes.of_row if side.processes else np.zeros(len(side), int)))
        own = side.processes.names if side.processes else [None]
        found += [f"{name} in {role}" if name and name in found else name for name in own]
    return np.concatenate(numbers), found


def _scaled(yields: np.ndarray, process: np.ndarray, half: np.ndarray) -> np.ndarray:
    """Those of half of the rows, standing for all. Each process goes by its Σ|w|, which cannot cancel."""
    whole, part = (np.bincount(process, np.abs(yields) * own) for own in (1, half))
    return yields[half] * (whole / np.where(part > 0, part, 1))[process[half]]


def _chosen(scores: np.ndarray, yields: np.ndarray, y: np.ndarray, units: Units) -> float | None:
    """The simulation's own error counts against a cut, so that a tail which is empty by chance cannot win."""
    cuts, *expected = yields_by_cut(scores, yields, y, units)
    return float(cuts[np.argmax(asimov_significance(*expected))]) if len(cuts) else None


def _passing(
    yields: np.ndarray, passed: np.ndarray, process: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each process's yield; each row's part in its error; and if none passes or none fails, the variance of one."""
    totals, sizes, squares, rows, seen = (
        np.bincount(process, own, count) for own in (yields * passed, np.abs(yields), yields**2, None, passed)
    )
    terms = yields * passed - np.abs(yields) * (totals / np.where(sizes > 0, sizes, 1))[process]
    return totals, terms, squares / np.maximum(rows, 1) * ((seen == 0) | (seen == rows))
