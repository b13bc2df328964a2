"""A saved model, reweighting or test, applied to files of any size in constant memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.sample import Sample, weighted
from neyman.data.table import Table
from neyman.errors import NeymanError, require_probability, require_switch
from neyman.inference.fixed_test import Test
from neyman.inference.restoring import model_of
from neyman.io.files import Files
from neyman.io.outputs import check_output
from neyman.io.places import PathLike, as_path
from neyman.io.row_results import Columns, RowResults, results_by_row
from neyman.io.sources import as_files, as_sample
from neyman.io.writers import TABLE_SUFFIXES, write_table
from neyman.model.model import Model, posterior_from


def score_files(
    model: Any,
    files: Any,
    output: PathLike,
    *,
    keep: Sequence[str] = (),
    error: bool = False,
    prior: float | None = None,
) -> int:
    """Write each row's `log_ratio` to a table, as `neyman score` does. Returns the number of rows scored."""
    rows = _checked(model, files, output)
    return _written(scored(model_of(model), rows, list(map(str, as_names("keep", keep))), error, prior), rows, output)


def reweight_files(
    model: Any, files: Any, output: PathLike, *, weights: str | None = None, keep: Sequence[str] = ()
) -> int:
    """Write each row's `new_weight` to a table. `weights` is by default the column that the source was fitted with."""
    rows = _checked(model, files, output)
    return _written(reweighted(model_of(model), rows, weights, list(map(str, as_names("keep", keep)))), rows, output)


def apply_weights(model: Any, rows: Any, weights: Any = None, *, cut: Any = None) -> np.ndarray:
    """New weights for other rows of the source's kind, with the cap and the scale of the reweighting.

    A row's weight does not depend on the other rows, so the total is kept only on average. The weights' column and the
    `cut` are by default those of the fit, and `False` stands for none. A row that fails the fit's cut gets NaN.
    """
    model, files = model_of(model), as_files(rows)
    known = model.remembered.with_cut(cut)
    if files and (weights is None or weights is False or isinstance(weights, str)):
        pieces = reweighted(model, files.as_fitted(known), weights, ())
        return np.concatenate([piece.columns(not (files.cut or files.holdout))["new_weight"] for piece in pieces])
    sample = as_sample(rows, None if weights is False else weights, "source", positive_total=False)
    sample = known.weighted(sample, 0) if weights is None else sample
    chosen = known.cut is None or sample.table.cut is not None
    return np.where(chosen or known.cut.passing(sample.table), _reweighted(model, sample), np.nan)


def scored(
    model: Model, files: Files, keep: Sequence[str] = (), error: bool = False, prior: float | None = None
) -> Iterator[RowResults]:
    require_switch("error", error)
    if prior is not None:
        require_probability("prior", prior)
    return results_by_row(files, partial(_scores, model, error, prior), model.schema.subset, keep)


def reweighted(model: Model, files: Files, weights: Any, keep: Sequence[str]) -> Iterator[RowResults]:
    if not (weights is False or isinstance(weights, str | None)):
        raise NeymanError("The weights of files are the name of a column, or an expression.")
    return results_by_row(
        files, partial(_new_weights, model, weights), model.remembered.subset.plus([weights or None]), keep
    )


def tested(test: Test, scores: Iterable[RowResults]) -> Iterator[RowResults]:
    """Blocks run on from piece to piece and from file to file."""
    waiting, rows = np.empty(0), 0
    for piece in scores:
        rows += len(piece.results["log_ratio"])
        joined = np.r_[waiting, piece.results["log_ratio"]]
        whole, waiting = np.split(joined, [len(joined) - len(joined) % test.block])
        selected = piece.selected if test.block == 1 else np.ones(len(whole) // test.block, bool)
        yield replace(piece, selected=selected, results=test.results_of(test.null.statistic(whole)))
    test.check_rows(rows)


def is_padded(files: Files, output: PathLike | None) -> bool:
    """Rows that fail a cut keep their places. The rest of a holdout does so only in a friend tree."""
    if files.holdout:
        return bool(output) and as_path(output).suffix.lower() == ".root"
    return bool(files.cut or files.fitted_cut)


def _scores(model: Model, error: bool, prior: float | None, table: Table) -> Columns:
    results = {"log_ratio": model.log_ratio(table)}
    if error:
        results["log_ratio_error"] = model.log_ratio_error(table)
    if prior is not None:
        results["posterior"] = posterior_from(results["log_ratio"], prior)
    return results


def _new_weights(model: Model, weights: Any, table: Table) -> Columns:
    sample = Sample.of(table)
    sample = model.remembered.weighted(sample, 0) if weights is None else weighted(sample, weights or None)
    return {"new_weight": _reweighted(model, sample)}


def _reweighted(model: Model, sample: Sample) -> np.ndarray:
    own, saved = sample.weights, model.summary.get("reweighting", {})
    if model.summary.get("damps_negative_rows"):
        own = own * np.where(own < 0, model.output("negative_factor", sample), 1)
    return own * saved.get("scale", 1.0) * np.minimum(model.ratio(sample), saved.get("cap") or np.inf)


def _checked(model: Any, files: Any, output: PathLike) -> Files:
    rows = as_files(files) or Files(files)
    check_output(output, [*rows.paths, *([model] if isinstance(model, str | os.PathLike) else [])], TABLE_SUFFIXES)
    return rows.as_fitted(model_of(model).remembered)


def _written(pieces: Iterator[RowResults], files: Files, output: PathLike) -> int:
    counts = []

    def columns(piece: RowResults) -> Columns:
        counts.append(int(piece.selected.sum()))
        return piece.columns(is_padded(files, output))

    write_table(output, map(columns, pieces))
    return sum(counts)
