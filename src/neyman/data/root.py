"""A ROOT TTree or RNTuple, through uproot. Branches with a list in each entry are read only when asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from neyman.data.table import Lists, Table, from_columns
from neyman.errors import NeymanError
from neyman.text import listing

_TREE_CLASSES = ["TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple"]


def read_root(path: Path, tree: str | None) -> Table:
    with _opened(path) as file:
        trees = file.keys(filter_classname=_TREE_CLASSES, cycle=False)
        if tree is None and len(trees) == 1:
            (tree,) = trees
        if tree is None or tree.partition(";")[0] not in trees:
            choice = f"Choose one of {listing(trees)}, as in {path}:{trees[0]}." if trees else "It has none."
            raise NeymanError(f"Which tree of {path} is meant? {choice}")
        entries = int(file[tree].num_entries)
        flat, nested = _of_tree(file[tree]) if isinstance(file[tree], uproot.TTree) else _of_ntuple(file[tree])
    if not (flat or nested):
        raise NeymanError(f"Tree {tree!r} of {path} has no branch of numbers or text, only objects.")
    flat = flat or {"entry": np.arange(entries)}  # a table takes its length from a column
    lists = {name: cache(partial(_read_lists, path, tree, key)) for name, key in nested.items()}
    return replace(from_columns(list(flat), list(flat.values()), str(path)), lists=lists)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        # A Path, unlike a str, is never taken for a URL or split at a colon.
        with uproot.open(path, array_cache=None) as file:
            yield file
    except NeymanError:
        raise
    except Exception as error:  # a damaged file fails in uproot or in any of its decompressors
        raise NeymanError(f"Cannot read {path} as a ROOT file: {' '.join(str(error).split())[:300]}") from None


def _of_tree(tree: Any) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    flat, nested = dict[str, np.ndarray](), dict[str, str]()
    for key, branch in tree.items():
        kind = branch.interpretation
        if isinstance(kind, uproot.AsJagged) or (isinstance(kind, uproot.AsDtype) and kind.to_dtype.shape):
            nested[branch.name] = key
        elif isinstance(kind, uproot.AsDtype | uproot.AsStrings):
            array = branch.array(library="np")
            flat |= {f"{branch.name}.{leaf}": array[leaf] for leaf in array.dtype.names or () if array[leaf].ndim == 1}
            flat |= {} if array.dtype.names else {branch.name: array}
    return flat, nested


def _of_ntuple(ntuple: Any) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    layout = ntuple.arrays(entry_stop=1)
    depths = {name: layout[name].ndim for name in layout.fields if not layout[name].fields}
    flat = {name: ak.to_numpy(ntuple[name].array()) for name, depth in depths.items() if depth == 1}
    return flat, {name: name for name, depth in depths.items() if depth == 2}


def _read_lists(path: Path, tree: str, key: str) -> Lists:
    with _opened(path) as file:
        array = file[tree][key].array()
        if array.ndim != 2 or array.fields:
            raise NeymanError(f"Branch {key!r} of {path} does not hold a plain list of numbers in each entry.")
        return Lists(ak.to_numpy(ak.num(array)), ak.to_numpy(ak.flatten(array)).astype(float))
