"""Rows that stream past, of which a bounded random part is kept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from neyman.data.sample import Sample
from neyman.data.table import Table, concatenate
from neyman.errors import require_count, require_seed
from neyman.memory import release_freed_memory

MOST_ROWS, MOST_CELLS = 2_000_000, 42_000_000  # by default: a judgement, of accuracy against memory and time
_SLACK = 1.2  # a reservoir may overfill by this factor, so that it is not sorted for each piece
ALL_ROWS = 2**31 - 1


class Piece(NamedTuple):
    rows: Sample
    used: bool = True  # rows that a holdout sets aside only count towards the total


@dataclass
class Reservoir:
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
    total: float = 0.0  # the yield of all the rows, set aside or not
    set_aside: bool = False

    def add(self, piece: Sample, used: bool) -> None:
        self.total += float(piece.yields.sum())
        if not used:
            self.set_aside = True
            return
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
            return sample.standing_for(self.total) if self.set_aside else sample
        release_freed_memory()
        raised = np.sign(weights) * np.maximum(np.abs(weights), self.threshold)
        return replace(sample, weights=raised, drawn_from={"rows": self.seen, "files": files}).standing_for(self.total)

    def _passing(self, piece: Sample, priority: np.ndarray) -> tuple[Sample, np.ndarray]:
        kept = priority > self.threshold
        return (piece.take(kept), priority[kept]) if self.threshold else (piece, priority)


def pieces_of(sample: Sample, kept: np.ndarray) -> Iterator[Piece]:
    if not kept.all():
        yield Piece(sample.take(~kept), used=False)
    yield Piece(sample.where(kept))


def filled(pieces: Iterable[tuple[int, int, Piece]], max_rows: int | None, seed: int) -> dict[int, list[Reservoir]]:
    """Pieces come with the numbers of their class and of their process. The classes share the room, and then those."""
    require_seed(seed)
    if max_rows is not None:
        require_count("max_rows", max_rows, least=10)
    sides: dict[int, list[Reservoir]] = {}

    def trim(slack: float) -> None:
        totals = [sum(own.seen for own in side) for side in sides.values()]
        for side, of_side in zip(sides.values(), _rooms(room, totals)):
            for own, of_process in zip(side, _rooms(of_side, [own.seen for own in side])):
                own.trim(of_process, slack)

    room = max_rows or 0
    for side, process, piece in pieces:
        room = room or _default_room(piece.rows.table)
        if process == len(sides.setdefault(side, [])):
            sides[side].append(Reservoir(np.random.default_rng([seed, 7, side, process])))
        sides[side][process].add(*piece)
        trim(_SLACK)
    trim(slack=1)
    return sides


def _rooms(room: int, sizes: Sequence[int]) -> Iterator[int]:
    """Each has an equal part of the room, and of whatever the others leave."""
    for k in range(len(sizes)):
        taken = np.cumsum([0, *sorted([*sizes[:k], *sizes[k + 1 :]])])
        yield max(int(np.max((room - taken) // np.arange(len(sizes), 0, -1))), 1)


def _default_room(table: Table) -> int:
    return min(MOST_ROWS, MOST_CELLS // max(len(table.columns), 1))
