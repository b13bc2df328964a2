"""`ny.Analysis`."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypedDict, cast

import numpy as np
from numpy.typing import ArrayLike

from neyman.data.sample import real_numbers
from neyman.errors import NeymanError, require_count, require_number, require_seed, warn
from neyman.inference.analysis.binning import OBSERVABLES, Binning, Cut
from neyman.inference.analysis.histfactory import Template, bent_further, is_signal
from neyman.inference.analysis.likelihood import Likelihood
from neyman.inference.analysis.measurement import Measurement
from neyman.inference.analysis.observed import observed
from neyman.inference.analysis.profile import Profile
from neyman.inference.support import Range, require_within
from neyman.io.sources import SampleLike
from neyman.model.archive import write_archive
from neyman.model.model import Model
from neyman.model.records import SavedAnalysis
from neyman.parallel import serial_libraries
from neyman.text import aligned, listing, printable

# With a score that is as skewed as a count of fewer events, an asymptotic Z is over 0.04 too high on average.
_FEW_EVENTS = 20
_LEAST_TOYS, _TOYS, _MOST_TOYS = 200, 4000, 1_000_000  # 4,000 give a limit to about 2%


class _Record(TypedDict):
    cuts: list[tuple[int, int, float]]
    places: list[int]
    templates: list[Template]
    ranges: list[tuple[float, float, bool]]


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """Observables, bins and a HistFactory model, from `ny.fit_analysis` or `ny.load`. It has seen no data.

    Attributes
    ----------
    expected_error, expected_z
        The standard error of μ, and the significance, for data that are just as simulated.
    yields
        For each process, its expected events in each bin. The bins are in the order of the signal's share.
    systematics
        Their names.
    model
        The ratio of the signal to the background, with the observables as a further output.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> signal = ny.Process(rng.normal(2, 1, 2000), expected=40)
    >>> background = ny.Process(rng.normal(0, 1, 9000), expected=400)
    >>> ny.fit_analysis({"signal": signal, "background": background}, "signal", effort="quick").save("analysis.onnx")
    >>> 0.2 < ny.load("analysis.onnx").expected_error < 0.3
    True
    """

    model: Model
    binning: Binning
    templates: list[Template]
    ranges: list[Range]

    @property
    def yields(self) -> dict[str, np.ndarray]:
        return {own["name"]: np.array(own["data"]) for own in self.templates}

    @property
    def systematics(self) -> list[str]:
        return list(self._likelihood.nuisances)

    @property
    def expected_error(self) -> float:
        return float(self._likelihood.expected_errors[0])

    @property
    def expected_z(self) -> float:
        return self.nominal.z

    @serial_libraries()
    def measure(
        self, data: SampleLike, seed: int = 0, *, toys: int | None = None, copies: bool | None = None
    ) -> Measurement:
        """Fit the signal strength μ, by which the signal's yield is multiplied.

        Parameters
        ----------
        data
            The observed events, of which there may be none: an array, a frame, a dict of columns, a path, a glob or
            `Files`. The analysis's cut is applied. Processes count with their yields, for a test of closure.
        seed
            Of the toys.
        toys
            How many to use, or 0 for the asymptotic laws. By default 4,000 if the events are few, and else none.
        copies
            Whether rows that repeat others are events too. By default the way in which they repeat settles it.
        """
        events, notes = observed(self.model, data, copies)
        counts = np.zeros(len(self.binning))
        if len(events):
            require_within(self.ranges, self.model.schema.numeric, self.model.schema.extract(events.table)[0])
            counts = np.bincount(self.bins_of(events), events.yields, len(counts)).astype(float)
        result = replace(self.measure_counts(counts, seed, toys=toys), notes=notes)
        for verdict in result.verdicts:
            if not verdict.passed:
                warn(f"{verdict.check.capitalize()}: {verdict.text}")
        return result

    def measure_counts(self, counts: ArrayLike, seed: int = 0, *, toys: int | None = None) -> Measurement:
        """As `measure`, for events that are in their bins already. It gives no warning of a poor fit.

        Parameters
        ----------
        counts
            The events in each bin.
        seed, toys
            As for `measure`.
        """
        require_seed(seed)
        likelihood, events = self._likelihood, real_numbers(counts)
        if events is None or events.shape != (likelihood.bins,) or not (np.isfinite(events) & (events >= 0)).all():
            raise NeymanError(f"The events in each of the {likelihood.bins} bins must be a number from 0 up.")
        if toys is None:
            score = np.log1p(likelihood.signal / likelihood.background)
            variance, third = (likelihood.background @ score**power for power in (2, 3))
            toys = _TOYS if variance**3 < _FEW_EVENTS * third**2 else 0
        require_count("toys", toys, least=0, most=_MOST_TOYS)
        if toys:
            require_count("toys, if there are any,", toys, least=_LEAST_TOYS, most=_MOST_TOYS)
        templates, profile = self.templates, Profile(likelihood, likelihood.outcome(events))
        if np.abs(pulls := profile.best.parameters[1:]).max(initial=0) > 1:
            templates = bent_further(templates, dict(zip(likelihood.nuisances, pulls)))
            profile = Profile(Likelihood.of(templates), profile.outcome)
        return Measurement(templates, profile, toys, seed)

    def expected_limit(self, level: float = 0.95) -> float:
        """The median CLs limit on μ, if there is no signal.

        Parameters
        ----------
        level
            The confidence.
        """
        return self._without_signal.expected_limits(level)[2]

    def expected(self, mu: float = 1.0, seed: int = 0, *, toys: int | None = None) -> Measurement:
        """The result for counts that are just their means: the Asimov data.

        Parameters
        ----------
        mu
            The true signal strength.
        seed, toys
            As for `measure`.
        """
        require_number("mu", mu, 0, 1e12)
        return self.measure_counts(self._likelihood.background + mu * self._likelihood.signal, seed, toys=toys)

    def bins_of(self, x: SampleLike) -> np.ndarray:
        """The number of each row's bin, whatever the analysis's cut says of it.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return self.binning(self.model.output(OBSERVABLES, x))

    def workspace(self) -> dict[str, object]:
        """The model, with the Asimov data of μ = 1, for `pyhf.Workspace` or for `json.dump`."""
        return self.nominal.workspace()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one ONNX file, which `ny.load` opens.

        Parameters
        ----------
        path
            An earlier file there is replaced, whole or not at all.
        """
        own = _Record(
            cuts=list(self.binning.cuts), places=self.binning.places, templates=self.templates, ranges=list(self.ranges)
        )
        write_archive(path, self.model.saveable_graph(), {"kind": "analysis", **self.model.record(), "analysis": own})

    @classmethod
    def from_record(cls, graph: bytes, record: SavedAnalysis) -> Analysis:
        own = cast(_Record, record["analysis"])
        binning = Binning([Cut(*cut) for cut in own["cuts"]], own["places"])
        return cls(
            Model.from_record(graph, record), binning, own["templates"], [Range(*each) for each in own["ranges"]]
        )

    def figures(self) -> list[tuple[str, str]]:
        def processes(signal: bool) -> str:
            return ", ".join(f"{t['name']} {sum(t['data']):,.4g}" for t in self.templates if is_signal(t) == signal)

        cut, impacts = self.model.remembered.cut, self.nominal.impacts
        return [
            ("signal", processes(True)),
            ("background", processes(False)),
            ("features", listing(self.model.columns)),
            *([("cut", cut.text)] if cut else ()),
            ("bins", f"{len(self.binning)}"),
            ("expected error of μ", f"{self.expected_error:.3g}"),
            ("expected Z", f"{self.expected_z:.2f}"),
            ("expected 95% limit", f"{self.expected_limit():.3g}"),
            *((f"systematic {name}", "moves μ by {:+.2g} and {:+.2g}".format(*own)) for name, own in impacts.items()),
        ]

    def to_dict(self) -> dict[str, object]:
        return {
            "expected_error": self.expected_error,
            "expected_z": self.expected_z,
            "expected_limit_95": self.expected_limit(),
            "impacts": self.nominal.impacts,
            "columns": self.model.columns,
            "yields": {own["name"]: own["data"] for own in self.templates},
            "notes": self.model.summary["notes"],
        }

    def __repr__(self) -> str:
        notes = (f"Note: {printable(note)}" for note in self.model.summary["notes"])
        return "\n".join(["Analysis", aligned(self.figures()), *notes])

    @cached_property
    def _likelihood(self) -> Likelihood:
        return Likelihood.of(self.templates)

    @cached_property
    def nominal(self) -> Measurement:
        """`expected()`, made once."""
        return self.expected()

    @cached_property
    def _without_signal(self) -> Measurement:
        return self.expected(0)
