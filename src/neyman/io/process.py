"""`ny.Process`: simulated rows, and how many events they stand for."""

from collections.abc import Mapping
from copy import copy
from typing import Literal

from numpy.typing import ArrayLike

from neyman.data.row_selection import FittedCut
from neyman.data.sample import Sample
from neyman.data.table import Table
from neyman.errors import NeymanError, require_number
from neyman.io.files import Files
from neyman.io.places import names_processes
from neyman.io.plain_rows import as_files

LEAST, MOST = 1e-100, 1e100  # so that a product of three stays finite and above 0


class Process:
    """The rows of one simulated process, with its yield. It serves wherever a sample does, and so does a dict of them.

    The weights are scaled so that they sum to the yield. With no yield given, they are yields already.

    Parameters
    ----------
    rows
        An array, a frame, a dict of columns, a path, a glob or `Files`.
    weights
        An array, a column's name or an expression. They may be negative.
    expected
        The yield of the rows as they are given: after the cut of their `Files`, and before any holdout or draw.
    cross_section, luminosity
        In place of `expected`: a row's yield is its weight × cross_section × luminosity / sum_of_weights. Their units
        must cancel, as pb and 1/pb do.
    sum_of_weights
        That of all generated events, as a number if the rows are a skim. Or an expression, which is summed over all
        rows before any cut; by default the weights.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> zz, top, higgs = np.random.default_rng(0).normal([[0], [-1], [1]], 1, (3, 500))
    >>> background = {"zz": ny.Process(zz, expected=90), "top": ny.Process(top, cross_section=0.5, luminosity=20)}
    >>> ny.describe(background, ny.Process(higgs, expected=3)).record()["samples"][0]["processes"]
    {'zz': 90.0..., 'top': 10.0...}
    """

    def __init__(
        self,
        rows: object,
        weights: ArrayLike | str | Literal[False] | None = None,
        expected: float | None = None,
        *,
        cross_section: float | None = None,
        luminosity: float | None = None,
        sum_of_weights: float | str | None = None,
    ) -> None:
        inside = rows.values() if isinstance(rows, Mapping) else [rows]
        if names_processes(rows) or any(isinstance(own, Process) for own in inside):
            raise NeymanError("A process is made of rows, not of other processes. Put those in one dict.")
        numbers = {"expected": expected, "cross_section": cross_section, "luminosity": luminosity}
        for name, value in (
            numbers | {"sum_of_weights": None if isinstance(sum_of_weights, str) else sum_of_weights}
        ).items():
            if value is not None:
                require_number(name, value, LEAST, MOST)
        if expected is not None and cross_section is not None:
            raise NeymanError("Give a yield as `expected`, or as `cross_section` and `luminosity`; not both.")
        if (cross_section is None) != (luminosity is None) or (cross_section is None and sum_of_weights is not None):
            raise NeymanError("`cross_section` and `luminosity` go together, and `sum_of_weights` goes with them.")
        self.rows, self.weights = as_files(rows) or rows, None if weights is False else weights
        self.expected, self.cross_section, self.luminosity = expected, cross_section, luminosity
        self.sum_of_weights = sum_of_weights
        self.shared_cut: str | None = None  # of a TOML file, which counts as the rows' own
        self.later_cut: str | FittedCut | None = None  # a command's or a model's, which lowers the yield
        self.other_weights: ArrayLike | str | None = None  # a variation's, which are scaled as the first are
        self._require_all_rows()

    def __repr__(self) -> str:
        names = ("expected", "cross_section", "luminosity", "sum_of_weights")
        given = [f"{name}={own!r}" for name in names if (own := getattr(self, name)) is not None]
        weights = [repr(self.weights)] * isinstance(self.weights, str)
        return f"Process({', '.join([repr(self.rows) if isinstance(self.rows, Files) else '...', *weights, *given])})"

    @property
    def has_array(self) -> bool:
        return not all(isinstance(own, str | None) for own in (self.weights, self.other_weights))

    @property
    def sums_all_rows(self) -> bool:
        return self.cross_section is not None and isinstance(self.sum_of_weights, str | None)

    def with_rows(self, rows: object, later_cut: str | FittedCut | None) -> Process:
        other = copy(self)
        other.rows, other.later_cut = rows, later_cut
        return other

    def with_other_weights(self, weights: ArrayLike | str) -> Process:
        other = copy(self)
        other.other_weights = weights
        other._require_all_rows()
        return other

    def _require_all_rows(self) -> None:
        """Totals need the weights of the rows that a cut or a holdout takes away."""
        rows = self.rows.table if isinstance(self.rows, Sample) else self.rows
        if isinstance(rows, Files) and self.has_array and (rows.cut or rows.holdout):
            raise NeymanError(f"With a cut or a holdout, the weights of {rows.origin} are a column or an expression.")
        if isinstance(rows, Table) and rows.cut and self.sums_all_rows:
            raise NeymanError(
                f"The rows of {rows.origin} have passed a cut, so their weights before it are unknown. "
                "Give `sum_of_weights` as a number, or the rows as ny.Files."
            )
