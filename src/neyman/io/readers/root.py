"""A ROOT TTree or RNTuple, through uproot. Branches with a list in each entry are read only when asked for."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import ref

import awkward as ak
import numpy as np
import uproot

from neyman.data.jagged import Jagged, Lists
from neyman.data.table import Table, from_columns
from neyman.data.wanted import Wanted, rows_in_a_piece
from neyman.errors import NeymanError
from neyman.text import listing

_TREE_CLASSES = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"]
_LEAST_ROWS = 8192  # each piece costs a call for each branch


def read_root(path: Path, name: str | None, wanted: Wanted) -> Iterator[Table]:
    with _opened(path) as file:
        trees = file.keys(filter_classname=_TREE_CLASSES, cycle=False)
        if name is None and len(trees) == 1:
            (name,) = trees
        if name is None or name.partition(";")[0] not in trees:
            choice = f"Choose one of {listing(trees)}, as in {path}:{trees[0]}." if trees else "It has none."
            raise NeymanError(f"Which tree of {path} is meant? {choice}")
        tree, is_tree = file[name], isinstance(file[name], uproot.TTree)
        flat, nested = _branches(tree) if is_tree else _fields(tree)
        if not (flat or nested):
            raise NeymanError(f"Tree {name!r} of {path} has no branch of numbers or text, only objects.")
        chosen = set(wanted.among([*flat, *nested]))
        flat, entries = [own for own in flat if own in chosen], int(tree.num_entries)
        size, branches = max(rows_in_a_piece(len(flat)), _LEAST_ROWS), _Nested(path.resolve(), name, nested, ref(tree))
        pieces = (_of_tree if is_tree else _of_ntuple)(tree, set(flat), size)
        for start in range(0, max(entries, 1), size):
            stop = min(start + size, entries)
            # A table takes its length from a column.
            columns = next(pieces) if flat else {"entry": np.arange(start, stop)}
            table = from_columns(list(columns), list(columns.values()), str(path))
            yield replace(table, from_root=True, jagged=Jagged(frozenset(nested), partial(branches.lists, start, stop)))


@dataclass(frozen=True)
class _Nested:
    path: Path
    tree_name: str
    keys: dict[str, str]
    open_tree: Any = None  # a weak reference, which saves opening the file again while it is being read

    def __reduce__(self) -> tuple[type, tuple]:
        return _Nested, (self.path, self.tree_name, self.keys)

    def lists(self, start: int, stop: int, branch: str) -> Lists:
        tree = self.open_tree and self.open_tree()
        is_open = tree is not None and not tree.file.closed
        with (
            _failing_clearly(self.path),
            nullcontext({self.tree_name: tree}) if is_open else _opened(self.path) as file,
        ):
            array = file[self.tree_name][self.keys[branch]].array(entry_start=start, entry_stop=stop)
            if array.ndim != 2 or array.fields:
                raise NeymanError(
                    f"Branch {branch!r} of {self.path} does not hold a plain list of numbers in each entry."
                )
            return Lists(ak.to_numpy(ak.num(array)), ak.to_numpy(ak.flatten(array)).astype(float))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # A Path, unlike a str, is never taken for a URL or split at a colon.
    with _failing_clearly(path), uproot.open(path, array_cache=None) as file:
        yield file


@contextmanager
def _failing_clearly(path: Path) -> Iterator[None]:
    try:
        yield
    except (NeymanError, MemoryError):
        raise
    except Exception as error:  # a damaged file fails in uproot or in any of its decompressors
        raise NeymanError(f"Cannot read {path} as a ROOT file: {' '.join(str(error).split())[:300]}") from None


def _branches(tree: Any) -> tuple[list[str], dict[str, str]]:
    """The names of the flat branches, and the keys of the jagged ones."""
    flat, nested = [], {}
    for key, branch in tree.items():
        kind = branch.interpretation
        if isinstance(kind, uproot.AsJagged) or (isinstance(kind, uproot.AsDtype) and kind.to_dtype.shape):
            nested[branch.name] = key
        elif isinstance(kind, uproot.AsDtype | uproot.AsStrings):
            flat.append(branch.name)
    return flat, nested


def _fields(ntuple: Any) -> tuple[list[str], dict[str, str]]:
    layout = ntuple.arrays(entry_stop=1)
    depths = {name: layout[name].ndim for name in layout.fields if not layout[name].fields}
    return [name for name in depths if depths[name] == 1], {name: name for name in depths if depths[name] == 2}


def _of_tree(tree: Any, names: set[str], size: int) -> Iterator[dict[str, np.ndarray]]:
    options = {"filter_branch": lambda branch: branch.name in names, "library": "np"}
    for arrays in tree.iterate(step_size=size, **options) if tree.num_entries else [tree.arrays(**options)]:
        columns: dict[str, np.ndarray] = {}
        for name, array in arrays.items():
            columns |= {f"{name}.{leaf}": array[leaf] for leaf in array.dtype.names or () if array[leaf].ndim == 1}
            columns |= {} if array.dtype.names else {name: array}
        yield columns


def _of_ntuple(ntuple: Any, names: set[str], size: int) -> Iterator[dict[str, np.ndarray]]:
    for start in range(0, max(ntuple.num_entries, 1), size):
        arrays = ntuple.arrays(filter_name=names.__contains__, entry_start=start, entry_stop=start + size)
        yield {name: ak.to_numpy(arrays[name]) for name in arrays.fields if name in names}
