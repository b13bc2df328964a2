"""`ny.Variation`: the processes, one standard deviation of a nuisance away."""

from collections.abc import Collection, Mapping
from numbers import Real
from typing import cast

from numpy.typing import ArrayLike

from neyman.data.expressions import factors_in, names_in
from neyman.data.table import Table
from neyman.errors import NeymanError, require_number
from neyman.io.files import Files
from neyman.io.process import Process
from neyman.text import listing

type Change = Process | float | str | ArrayLike
type Changes = Mapping[str, Change] | float | str
MOST_FACTOR = 10.0  # on a yield. More is no standard deviation, but a mistake of units or of meaning


class Variation:
    """A systematic error: what the processes become when its nuisance is one standard deviation up, and down.

    A process that neither side names does not change.

    Parameters
    ----------
    up, down
        For each process by name: a `Process` of other rows; a number, which multiplies its yield; or other weights
        for its own rows, as a column's name, an expression or an array. Those take the place of its weights and are
        scaled as they were. A number or an expression by itself is for all processes. With no `down`, `up` is mirrored.

    Examples
    --------
    >>> import neyman as ny
    >>> luminosity = ny.Variation(up=1.025)
    >>> cross_section = ny.Variation(up={"zz": 1.1}, down={"zz": 0.92})
    >>> pile_up = ny.Variation(up="weight * pu_up / pu", down="weight * pu_down / pu")
    """

    def __init__(self, up: Changes, down: Changes | None = None) -> None:
        self.up, self.down = up, down
        for side in self._sides:
            if not isinstance(side, Mapping | Real | str):
                raise NeymanError("A variation takes a dict by process; or for all of them, a number or an expression.")
            for change in side.values() if isinstance(side, Mapping) else [side]:
                if isinstance(change, Real):
                    require_number("A variation's factor on a yield", change, 1 / MOST_FACTOR, MOST_FACTOR)
                elif not (isinstance(change, Process | str) or _is_array(change)):
                    raise NeymanError("A variation has a ny.Process, a number or weights for each process.")

    def __repr__(self) -> str:
        return f"Variation(up={self.up!r:.200}, down={self.down!r:.200})"

    def by_process(self, names: Collection[str]) -> dict[str, list[Change]]:
        """For each of these processes that changes: its change up, and any change down."""
        sides = [own if isinstance(own, Mapping) else dict.fromkeys(names, own) for own in self._sides]
        named = dict.fromkeys(name for side in sides for name in side)
        if unknown := [name for name in named if name not in names]:
            raise NeymanError(f"There is no process {listing(unknown)}. There are {listing(names)}.")
        for label, side in zip(("up", "down"), sides):
            if lacking := [name for name in named if name not in side]:
                raise NeymanError(f"{label} lacks the process {listing(lacking)}. If that does not change, give it 1.")
        if not named:
            raise NeymanError("It changes no process.")
        return {name: [side[name] for side in sides] for name in named}

    def changes(self, names: Collection[str]) -> list[Change]:
        return [change for sides in self.by_process(names).values() for change in sides]

    def weight_columns(self, names: Collection[str]) -> list[str]:
        """The names in its weights that may be columns, and are then no features."""
        texts = (own.weights if isinstance(own, Process) else own for own in self.changes(names))
        return [name for text in texts if isinstance(text, str) for name in (text, *factors_in(text))]

    def stale_columns(self, nominal: Mapping[str, Process]) -> list[str]:
        """The names that a derived column is made from, if this varies it. They then keep their nominal values."""
        stale = []
        for name, changes in self.by_process(nominal).items():
            before = _definitions(nominal[name])
            for after in map(_definitions, changes):
                varied = (text for column, text in before.items() if after.get(column, text) != text)
                stale += [source for text in varied for source in names_in(text)]
        return stale

    @property
    def _sides(self) -> list[Changes]:
        return [self.up] if self.down is None else [self.up, self.down]


def _definitions(change: Change) -> Mapping[str, str]:
    rows = change.rows if isinstance(change, Process) else None
    return rows.define if isinstance(rows, Files) else rows.definitions if isinstance(rows, Table) else {}


def _is_array(change: object) -> bool:
    return isinstance(change, list | tuple) or len(cast(tuple[int, ...], getattr(change, "shape", ()))) == 1
