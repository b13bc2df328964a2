"""Flat branches of a ROOT TTree or RNTuple, through uproot."""

from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from neyman.data.table import Table, from_columns
from neyman.errors import NeymanError
from neyman.text import listing

_TREE_CLASSES = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"]


def read_root(path: Path, tree: str | None) -> Table:
    try:
        # A Path, unlike a str, is never taken for a URL or split at a colon.
        with uproot.open(path, array_cache=None) as file:
            trees = file.keys(filter_classname=_TREE_CLASSES, cycle=False)
            if tree is None and len(trees) == 1:
                (tree,) = trees
            if tree is None or tree.partition(";")[0] not in trees:
                choice = f"Choose one of {listing(trees)}, as in {path}:{trees[0]}." if trees else "It has none."
                raise NeymanError(f"Which tree of {path} is meant? {choice}")
            columns = _flat_branches(file[tree])
    except NeymanError:
        raise
    except Exception as error:  # a damaged file fails in uproot or in any of its decompressors
        raise NeymanError(f"Cannot read {path} as a ROOT file: {' '.join(str(error).split())[:300]}") from None
    if not columns:
        raise NeymanError(f"Tree {tree!r} of {path} has no branch with one value in each entry.")
    return from_columns(list(columns), list(columns.values()), str(path))


def _flat_branches(tree: Any) -> dict[str, np.ndarray]:
    if isinstance(tree, uproot.TTree):
        flat = [b for b in tree.values() if isinstance(b.interpretation, uproot.AsDtype | uproot.AsStrings)]
        arrays = {branch.name: branch.array(library="np") for branch in flat}
        return {name: array for name, array in arrays.items() if array.ndim == 1 and not array.dtype.names}
    fields = tree.arrays()
    return {
        name: ak.to_numpy(fields[name]) for name in fields.fields if fields[name].ndim == 1 and not fields[name].fields
    }
