"""`ny.fit_analysis`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Unpack, cast

import numpy as np

from neyman import fitting
from neyman.data.describing.choices import Choices
from neyman.errors import NeymanError, require_seed, warn
from neyman.hints import ColumnNames
from neyman.inference.analysis.binning import OBSERVABLES, Binning, fit_binning
from neyman.inference.analysis.fitted_analysis import Analysis
from neyman.inference.analysis.histfactory import SIGNAL_STRENGTH, STAT_ERRORS
from neyman.inference.analysis.observables import with_observables
from neyman.inference.analysis.shapes import Trends
from neyman.inference.analysis.simulated_rows import Rows, Simulation
from neyman.inference.analysis.templates import fill
from neyman.inference.support import ranges_of
from neyman.io.places import PathLike, names_processes
from neyman.io.process import Process
from neyman.io.process_file import ProcessFile
from neyman.io.processes import Processes
from neyman.io.variation import Variation
from neyman.model.model import Model
from neyman.parallel import serial_libraries
from neyman.text import listing

_MOST_SYSTEMATICS = 500  # a fit's time grows as their square


@dataclass(frozen=True)
class Learned:
    """All that comes from the rows that learn."""

    model: Model
    binning: Binning
    trends: Trends

    @classmethod
    def of(cls, simulation: Simulation, **options: Unpack[fitting.LearnerOptions]) -> Learned:
        model = fitting.fit_described(simulation.learning, **options)
        model, rows = with_observables(model, simulation, options.get("missing"))
        binning = fit_binning(rows)
        return cls(model, binning, Trends.of(rows, binning(rows.observables), len(binning)))

    def filled(self, simulation: Simulation) -> Analysis:
        def bins_of(rows: Rows) -> np.ndarray:
            return self.binning(self.model.runtime.run(OBSERVABLES, rows.numbers, rows.texts))

        templates, notes = fill(simulation, bins_of, self.trends)
        for note in (notes := [*simulation.notes, *notes]):
            warn(note)
        model = replace(self.model, summary=self.model.summary | {"notes": [*self.model.summary["notes"], *notes]})
        ranges = ranges_of([own.rows.numbers for own in simulation.nominal.values()])
        return Analysis(model, self.binning, templates, ranges)


@serial_libraries()
def fit_analysis(
    processes: Mapping[str, Process] | PathLike,
    signal: str | Sequence[str] | None = None,
    systematics: Mapping[str, Variation] | None = None,
    *,
    learner: fitting.LearnerLike = None,
    effort: str = "normal",
    seed: int = 0,
    group: ColumnNames | bool | None = None,
    columns: ColumnNames | None = None,
    exclude: ColumnNames = (),
    include: ColumnNames = (),
    missing: float | None = None,
) -> Analysis:
    """From simulation alone, learn how to measure a signal's strength with the least error that the systematics leave.

    Parameters
    ----------
    processes
        Each `Process` by name, with its yield; or a TOML file of them, which may name the signal and the systematics.
    signal
        The name of the process whose yield μ multiplies, or several names.
    systematics
        Each `Variation` by name.
    learner, effort, seed, group, columns, exclude, include, missing
        As for `fit`, which learns the signal against the background.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> signal = ny.Process(rng.normal(2, 1, 2000), expected=40)
    >>> background = ny.Process(rng.normal(0, 1, 9000), expected=400)
    >>> systematics = {"rate": ny.Variation(up={"background": 1.1})}
    >>> analysis = ny.fit_analysis({"signal": signal, "background": background}, "signal", systematics, effort="quick")
    >>> 0.2 < analysis.expected_error < 0.3
    True
    """
    if names_processes(processes):
        file = ProcessFile.read(cast(PathLike, processes))
        processes, signal = file.processes, sorted(file.signals) if signal is None else signal
        systematics = file.systematics if systematics is None else systematics
    require_seed(seed)
    choices = Choices(columns, exclude, include, group, counts=False)
    simulation = Simulation.read(sides_of(processes, signal), _checked(systematics), choices, seed)
    return Learned.of(simulation, learner=learner, missing=missing, effort=effort, seed=seed).filled(simulation)


def sides_of(processes: object, signal: object) -> list[Processes]:
    """The backgrounds, and the signals."""
    if not isinstance(processes, Mapping):
        raise NeymanError("An analysis takes a dict of ny.Process by name, or a TOML file of them.")
    every = Processes(processes)
    signals = list(signal) if isinstance(signal, list | tuple | set) else [] if signal is None else [signal]
    if not signals:
        raise NeymanError(
            f"Name the signal among {listing(every)}: with `signal`, or with signal = true in a TOML file."
        )
    if unknown := [name for name in signals if not (isinstance(name, str) and name in every)]:
        raise NeymanError(f"The signal {listing(unknown)} is not among the processes {listing(every)}.")
    if every.keys() <= set(signals):
        raise NeymanError("Every process is a signal, so there is no background.")
    return [Processes({k: own for k, own in every.items() if (k in signals) == side}) for side in (False, True)]


def _checked(systematics: object) -> Mapping[str, Variation]:
    if systematics is None:
        return {}
    if not isinstance(systematics, Mapping) or len(systematics) > _MOST_SYSTEMATICS:
        raise NeymanError(f"systematics takes a dict of at most {_MOST_SYSTEMATICS} ny.Variation, by name.")
    for name, variation in systematics.items():
        if not (isinstance(name, str) and name and isinstance(variation, Variation)):
            raise NeymanError(f"systematics has a ny.Variation under each name, which {name!r:.80} is not.")
        if name in (SIGNAL_STRENGTH, *STAT_ERRORS):
            raise NeymanError(f"{name!r} names another parameter of the model. Give that systematic another name.")
    return systematics
