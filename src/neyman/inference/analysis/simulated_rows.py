"""The simulated rows of an analysis, nominal and varied, each in the part that learns or the part that fills bins."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import NamedTuple, cast

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices
from neyman.data.describing.description import Description
from neyman.data.describing.remembered import Remembered
from neyman.data.pairing import Events
from neyman.data.sample import Sample
from neyman.data.table import Table
from neyman.errors import NeymanError, within
from neyman.io.described import Inputs, read_described
from neyman.io.process import Process
from neyman.io.processes import Processes
from neyman.io.variation import MOST_FACTOR, Change, Variation
from neyman.stats.significance import FEW_ROWS
from neyman.stats.weights import effective_size
from neyman.text import listing

# Errors of the learned observables add to that of μ only in second order, and those of the bins' contents in first.
_LEARNING_SHARE, _MOST_TO_LEARN = 0.3, 100_000  # of each process
_LEAST_ROWS = 100  # of the signal, and of the background
NAMES = "the background", "the signal"


@dataclass(frozen=True)
class Rows:
    """Of one process. A varied row of the same event has the unit and the position of the nominal one."""

    numbers: np.ndarray
    texts: np.ndarray
    yields: np.ndarray
    units: np.ndarray
    position: np.ndarray  # rows under 1 learn
    is_paired: bool = True  # whether most are nominal events

    def part(self, rows: np.ndarray) -> Rows:
        """Scaled to the yield of all; or where their weights nearly cancel, to the sum of their sizes."""
        own = self.yields[rows]
        is_sure = len(own) and effective_size(own) >= FEW_ROWS and own.sum() * self.yields.sum() > 0
        scale = self.yields.sum() / own.sum() if is_sure else np.abs(self.yields).sum() / (np.abs(own).sum() or 1)
        arrays = self.numbers[rows], self.texts[rows], own * scale, self.units[rows], self.position[rows]
        return Rows(*arrays, self.is_paired)

    @property
    def learning(self) -> Rows:
        return self.part(self.position < 1)

    @property
    def filling(self) -> Rows:
        return self.part(self.position >= 1)


class Nominal(NamedTuple):
    process: Process
    is_signal: bool
    rows: Rows
    events: Events
    share: float  # of its rows that learn


class Effect(NamedTuple):
    """Of one systematic on one process."""

    systematic: str
    process: str
    changes: list[Change]  # up, and perhaps down


@dataclass(frozen=True)
class Simulation:
    """Varied rows are read when they are needed, and not kept."""

    nominal: dict[str, Nominal]  # the backgrounds first
    effects: list[Effect]
    learning: Description
    known: Remembered
    seed: int
    notes: list[str]

    @classmethod
    def read(
        cls, sides: Sequence[Processes], systematics: Mapping[str, Variation], choices: Choices, seed: int
    ) -> Simulation:
        """`sides` has the backgrounds and the signals."""
        every, effects, weights, stale = sides[0] | sides[1], [], [], []
        for name, variation in systematics.items():
            with within(f"The systematic {name!r}"):
                effects += [Effect(name, *own) for own in variation.by_process(every).items()]
                weights += variation.weight_columns(every)
                stale += variation.stale_columns(every)
        samples = [side.sample(choices.subset.plus_listed(choices.listed)) for side in sides]
        for name, sample in zip(NAMES, samples):
            if len(sample) < _LEAST_ROWS:
                raise NeymanError(f"{name.capitalize()} has {len(sample)} rows, and an analysis needs {_LEAST_ROWS}.")
        choices, notes = _without_stale(choices, samples[0].table, stale)
        weighted = [_with_weight_columns(own, weights) for own in samples]
        described = read_described(Inputs(weighted, names=NAMES), choices)
        position = described.units.positions(described.y, np.random.default_rng([seed, 8]))
        units = np.arange(len(position)) if described.units.ids is None else described.units.ids
        nominal, stand_ins = {}, np.split(described.stand_ins, [len(samples[0])])
        learns, weight = np.zeros(len(position), bool), np.zeros(len(position))
        for is_signal, side, sample, stand_in in zip((False, True), sides, described.given, stand_ins):
            assert sample.processes
            for name, mask in sample.processes.masks().items():
                own, places = sample.take(mask), stand_in[mask]
                share = _share_to_learn(position[places])
                rows = Rows(*described.schema.extract(own.table), own.yields, units[places], position[places] / share)
                nominal[name] = Nominal(side[name], is_signal, rows, Events(own.table, rows.numbers), share)
                learns[places[rows.position < 1]] = True
                np.add.at(weight, places[rows.position < 1], rows.learning.yields)
        learning = described.take(learns)
        for k, own_weights in enumerate(np.split(weight[learns], [len(learning.samples[0])])):
            learning = learning.with_weights(k, own_weights)
        return cls(nominal, effects, learning, Remembered.of(described.schema, described.record()), seed, notes)

    @property
    def systematics(self) -> list[str]:
        return list(dict.fromkeys(effect.systematic for effect in self.effects))

    def varied(self, effect: Effect) -> list[Rows]:
        with within(f"The systematic {effect.systematic!r}"):
            return [self._varied(effect, side) for side in range(len(effect.changes))]

    def _varied(self, effect: Effect, side: int) -> Rows:
        nominal, change = self.nominal[effect.process], effect.changes[side]
        if isinstance(change, Real):
            return replace(nominal.rows, yields=nominal.rows.yields * float(change))
        process = change if isinstance(change, Process) else nominal.process.with_other_weights(cast(str, change))
        sample = Processes({effect.process: process}).as_fitted(self.known).sample(self.known.schema.subset)
        before, after = nominal.rows.yields.sum(), sample.yields.sum()
        if not abs(before) / MOST_FACTOR <= after * np.sign(before) <= abs(before) * MOST_FACTOR or not before:
            raise NeymanError(
                f"The yield of {effect.process!r} goes from {before:.4g} to {after:.4g}. A varied process needs its "
                "yield too; and other weights take the place of the process's own, and do not multiply them."
            )
        if not isinstance(change, Process) and len(sample) == len(nominal.rows.yields):
            return replace(nominal.rows, yields=sample.yields)
        numbers, texts = self.known.schema.extract(sample.table)
        twin = nominal.events.found_in(Events(sample.table, numbers))
        rng = np.random.default_rng([self.seed, side, zlib.crc32(f"{effect.systematic}/{effect.process}".encode())])
        new_units = nominal.rows.units.max() + 1 + side + 2 * np.arange(len(twin))
        units = np.where(twin < 0, new_units, nominal.rows.units[twin])
        position = np.where(
            twin < 0, rng.permutation(len(twin)) / len(twin) / nominal.share, nominal.rows.position[twin]
        )
        position[position.argmax()] = np.inf  # so that even a tiny sample fills a bin
        return Rows(numbers, texts, sample.yields, units, position, is_paired=bool(np.mean(twin < 0) < 0.5))


def _share_to_learn(position: np.ndarray) -> float:
    """Next to none of a process that is too small to spare any."""
    share = min(_LEARNING_SHARE, _MOST_TO_LEARN / max(len(position), 1))
    return share if np.count_nonzero(position >= share) >= FEW_ROWS else 1e-12


def _without_stale(choices: Choices, table: Table, names: Sequence[str]) -> tuple[Choices, list[str]]:
    """Beside its varied self, a column that stays as it was would tell the nuisance exactly."""
    named = set(map(table.find, table.listed(choices.listed)))
    stale = [own for own in dict.fromkeys(map(table.find, names)) if own and own not in named]
    if not stale or choices.columns is not None:
        return choices, []
    note = f"A variation changes what is derived from {listing(stale)}, and not those columns, so they are no features."
    return replace(choices, exclude=[*as_names("exclude", choices.exclude), *stale]), [note]


def _with_weight_columns(sample: Sample, names: Sequence[str]) -> Sample:
    assert sample.processes
    every = dict.fromkeys([*sample.processes.weight_columns, *filter(None, map(sample.table.find, names))])
    return replace(sample, processes=replace(sample.processes, weight_columns=tuple(every)))
