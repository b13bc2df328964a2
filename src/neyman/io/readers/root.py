"""A ROOT TTree or RNTuple, through uproot. Branches with a list in each entry are read only when asked for."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import awkward as ak
import numpy as np
import uproot
from uproot.behaviors.RNTuple import RNTuple
from uproot.interpretation.numerical import Numerical

from neyman.data.column_subset import rows_in_a_piece
from neyman.data.columns import from_columns, warn_of_unread, with_lists
from neyman.data.jagged import Jagged, Lists
from neyman.data.table import Table
from neyman.errors import NeymanError
from neyman.io.places import Place
from neyman.io.readers import Request
from neyman.text import listing

_TREE_CLASSES = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"]
_LEAST_ROWS = 8192  # each piece costs a call for each branch


def read_root(request: Request) -> Iterator[Table]:
    place, name, subset = request.place, request.place.part, request.subset
    with _opened(place, request.path) as file, ExitStack() as stack:
        if not (trees := file.keys(filter_classname=_TREE_CLASSES, cycle=False)):
            raise NeymanError(
                f"{place} holds no tree, as a job that failed or passed no event leaves it. Leave it out."
            )
        if name is None and len(trees) == 1:
            (name,) = trees
        if name is None or re.sub(r";\d+", "", name) not in trees:
            question = f"{place} has no tree {name!r}." if name else f"Which tree of {place} is meant?"
            raise NeymanError(f"{question} Choose one of {listing(trees)}, as in {place}:{trees[0]}.")
        tree, is_tree = file[name], isinstance(file[name], uproot.TTree)
        flat, nested, others = _branches(tree) if is_tree else _fields(tree)
        if not (flat or nested):
            raise NeymanError(f"Tree {name!r} of {place} has no branch of numbers or text, only objects.")
        chosen = set(subset.among([*flat, *nested, *others]))
        warn_of_unread([own for own in others if own in chosen], str(place))
        flat, entries = [own for own in flat if own in chosen], int(tree.num_entries)
        size = max(rows_in_a_piece(len(flat)), _LEAST_ROWS)
        branches = _Nested(place.absolute(), request.path, name, nested, [tree])
        stack.callback(branches.open_tree.clear)
        pieces = _of_tree(tree, set(flat), size) if is_tree else _of_ntuple(tree, flat, size)
        for start in range(0, max(entries, 1), size):
            stop, columns = min(start + size, entries), next(pieces) if flat else {}
            table = from_columns(list(columns), list(columns.values()), str(place), True, subset.as_text)
            lists = Jagged(frozenset(nested), partial(branches.lists, start, stop))
            yield replace(with_lists(table, lists, stop - start, start), from_root=True)


@dataclass(frozen=True)
class _Nested:
    place: Place
    path: Path | str
    tree_name: str
    keys: dict[str, str]
    open_tree: list[uproot.TTree | RNTuple]  # emptied when the file is closed; until then it need not be opened again

    def __reduce__(self) -> tuple[object, ...]:
        return _Nested, (self.place, self.path, self.tree_name, self.keys, [])

    def lists(self, start: int, stop: int, branch: str) -> Lists:
        tree = self.open_tree[0] if self.open_tree else None
        with _failing_clearly(self.place), ExitStack() as stack:
            if tree is None:
                path = self.path if isinstance(self.path, str) else stack.enter_context(self.place.local())
                tree = stack.enter_context(_opened(self.place, path))[self.tree_name]
            array = tree[self.keys[branch]].array(entry_start=start, entry_stop=stop)
        if array.ndim != 2 or array.fields:
            raise NeymanError(f"Branch {branch!r} of {self.place} does not hold a plain list of numbers in each entry.")
        return Lists(ak.to_numpy(ak.num(array)), ak.to_numpy(ak.flatten(array)))


@contextmanager
def _opened(place: Place, path: Path | str) -> Iterator[uproot.ReadOnlyDirectory]:
    # As a key, it is never split at a colon.
    with _failing_clearly(place), uproot.open({path: None}, array_cache=None) as file:
        yield file


@contextmanager
def _failing_clearly(path: Place) -> Iterator[None]:
    try:
        yield
    except NeymanError, MemoryError:
        raise
    except Exception as error:  # a damaged file fails in uproot or in any of its decompressors
        raise NeymanError(f"Cannot read {path} as a ROOT file: {' '.join(str(error).split())[:300]}") from None


def _branches(tree: uproot.TTree) -> tuple[list[str], dict[str, str], list[str]]:
    """The names of the flat branches, the keys of the jagged ones, and the names of those that hold objects."""
    flat, nested, others = [], {}, []
    for key, branch in tree.items():
        kind = branch.interpretation
        if isinstance(kind, uproot.AsJagged) or (isinstance(kind, Numerical) and kind.to_dtype.shape):
            nested[branch.name] = key
        elif isinstance(kind, Numerical | uproot.AsStrings):
            flat.append(branch.name)
        elif not branch.branches:
            others.append(branch.name)
    return flat, nested, others


def _fields(ntuple: RNTuple) -> tuple[list[str], dict[str, str], list[str]]:
    depths = dict(_depths(ntuple.arrays(entry_stop=1)))
    flat, nested = ([name for name in depths if depths[name] == own] for own in (1, 2))
    return flat, dict(zip(nested, nested)), [name for name in depths if depths[name] not in (1, 2)]


def _depths(array: ak.Array, prefix: str = "") -> Iterator[tuple[str, int]]:
    """A record's fields are named as `jet.pt`."""
    for name in array.fields:
        yield from _depths(own, f"{prefix}{name}.") if (own := array[name]).fields else [(prefix + name, own.ndim)]


def _of_tree(tree: uproot.TTree, names: set[str], size: int) -> Iterator[dict[str, np.ndarray]]:
    options = {"filter_branch": lambda branch: branch.name in names, "library": "np"}
    for arrays in tree.iterate(step_size=size, **options) if tree.num_entries else [tree.arrays(**options)]:
        columns: dict[str, np.ndarray] = {}
        for name, array in arrays.items():
            columns |= {f"{name}.{leaf}": array[leaf] for leaf in array.dtype.names or () if array[leaf].ndim == 1}
            columns |= {} if array.dtype.names else {name: array}
        yield columns


def _of_ntuple(ntuple: RNTuple, names: list[str], size: int) -> Iterator[dict[str, np.ndarray]]:
    for start in range(0, max(ntuple.num_entries, 1), size):
        yield {name: ak.to_numpy(ntuple[name].array(entry_start=start, entry_stop=start + size)) for name in names}
