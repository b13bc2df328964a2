"""Processes by name, which together are one sample."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from neyman.data.column_subset import ColumnSubset
from neyman.data.describing.remembered import Remembered
from neyman.data.process_joining import joined_processes
from neyman.data.row_selection import FittedCut, Holdout
from neyman.data.sample import Sample
from neyman.errors import NeymanError
from neyman.io.files import Files
from neyman.io.process import Process
from neyman.io.process_reading import ProcessReading
from neyman.io.reservoir import ALL_ROWS, Piece, Reservoir, filled


class Processes(dict[str, Process]):
    def __init__(self, by_name: Mapping[str, Process]) -> None:
        for name, process in by_name.items():
            if not (isinstance(name, str) and name and isinstance(process, Process)):
                raise NeymanError(f"A dict of processes has a ny.Process under each name, which {name!r:.80} is not.")
        super().__init__(by_name)

    @property
    def files(self) -> list[Files]:
        return [own.rows for own in self.values() if isinstance(own.rows, Files)]

    def holding_out(self, holdout: Holdout, cut: FittedCut | None = None) -> Processes:
        """A command's cut comes before the one that is given here."""

        def changed(own: Process) -> Process:
            rows = own.rows.holding_out(holdout) if isinstance(own.rows, Files) else own.rows
            return own.with_rows(rows, own.later_cut or cut)

        return Processes({name: changed(own) for name, own in self.items()})

    def as_fitted(self, known: Remembered) -> Processes:
        """With a model's way of holding rows out, and with its cut on top of each process's own."""
        return self.holding_out(known.holdout, known.cut)

    def reading(self, subset: ColumnSubset) -> JoinedReading:
        return JoinedReading([ProcessReading(name, own, subset) for name, own in self.items()], subset)

    def sample(self, subset: ColumnSubset) -> Sample:
        """All the rows, with their yields as weights."""
        reading = self.reading(subset)
        return reading.sample(filled(((0, *numbered) for numbered in reading.pieces()), ALL_ROWS, seed=0)[0])


@dataclass(frozen=True)
class JoinedReading:
    each: Sequence[ProcessReading]
    subset: ColumnSubset

    def pieces(self) -> Iterator[tuple[int, Piece]]:
        """With the number of each one's process."""
        return ((k, piece) for k, own in enumerate(self.each) for piece in own.pieces())

    def sample(self, reservoirs: Sequence[Reservoir]) -> Sample:
        samples = {own.name: own.sample(kept) for own, kept in zip(self.each, reservoirs, strict=True)}
        return joined_processes(samples, self.subset)
