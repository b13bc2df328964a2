"""A saved model, reweighting or test, applied to files of any size in constant memory."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, cast

import numpy as np

from neyman.data.column_subset import as_names
from neyman.data.sample import Sample, weighted
from neyman.errors import NeymanError, require_count, require_probability, require_switch
from neyman.hints import ColumnNames
from neyman.inference.fixed_test import Test
from neyman.inference.restoring import ModelLike, any_model_of, model_of
from neyman.io.files import Files
from neyman.io.outputs import check_output
from neyman.io.places import PathLike, as_path
from neyman.io.processes import Processes
from neyman.io.row_results import Columns, RowResults, results_by_row
from neyman.io.sampling import as_lazy, files_in
from neyman.io.sources import FilesLike, ProcessesLike, SampleLike, WeightsLike, as_files, as_processes, as_sample
from neyman.io.writers import TABLE_SUFFIXES, write_table
from neyman.model.many import ManyModel, Prior, posteriors_from
from neyman.model.model import Model, posterior_from


def score_files(
    model: ModelLike,
    files: FilesLike | ProcessesLike,
    output: PathLike,
    *,
    keep: ColumnNames = (),
    error: bool = False,
    prior: float | Prior = None,
    explain: bool = False,
) -> int:
    """Write each row's `log_ratio` to a table, as `neyman score` does. Returns the number of rows scored.

    Parameters
    ----------
    model
        A `Model`, a `Test`, or the path of either. A `ManyModel` writes `log_density_NAME` for each hypothesis.
    files
        A path, a glob, a list of paths or `Files`. Processes are read whole, and add the columns `process` and `yield`.
    output
        The table to write. Its suffix gives the format.
    keep
        Columns of the input to copy into it.
    error
        Whether to add `log_ratio_error`.
    prior
        With this prior probability of H1, `posterior` is added; or with one for each hypothesis, `posterior_NAME`.
    explain
        Whether to add `share_NAME`, each column's share of the log-ratio.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> model = ny.fit(rng.normal(0, 1, 500), rng.normal(1, 1, 500), effort="quick")
    >>> np.save("rows.npy", rng.normal(size=100))
    >>> ny.score_files(model, "rows.npy", "scores.csv", prior=0.1)
    100
    >>> list(ny.read("scores.csv").columns)
    ['log_ratio', 'posterior']
    """
    _check(model, rows := _files(files), output)
    fitted = any_model_of(model)
    rows = rows.as_fitted(fitted.remembered)
    kept = list(map(str, as_names("keep", keep)))
    return _written(scored(fitted, rows, kept, error, prior, explain), rows, output)


def reweight_files(
    model: ModelLike,
    files: FilesLike | ProcessesLike,
    output: PathLike,
    *,
    weights: str | Literal[False] | None = None,
    keep: ColumnNames = (),
    replicas: int | None = None,
) -> int:
    """Write each row's `new_weight` to a table, and its replicas as `new_weight_0` and so on.

    Returns the number of rows reweighted.

    Parameters
    ----------
    model
        The `model` of a `Reweighting`, or its path.
    files, output, keep
        As for `score_files`.
    weights
        The column or expression of the old weights: by default that of the fit's source, and `False` for none.
    replicas
        How many of the model's replicas to write: by default all.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> model = ny.reweight(rng.normal(0, 1, 500), rng.normal(0.5, 1, 500), effort="quick").model
    >>> np.save("rows.npy", rng.normal(size=100))
    >>> ny.reweight_files(model, "rows.npy", "weights.csv")
    100
    """
    _check(model, rows := _files(files), output)
    model = model_of(model)
    rows = rows.as_fitted(model.remembered)
    kept = list(map(str, as_names("keep", keep)))
    return _written(reweighted(model, rows, weights, kept, replicas), rows, output)


def apply_weights(
    model: ModelLike,
    rows: SampleLike,
    weights: WeightsLike = None,
    *,
    cut: str | Literal[False] | None = None,
    replicas: bool | int = False,
) -> np.ndarray:
    """New weights for other rows of the source's kind, with the cap and the scale of the reweighting.

    A row's weight does not depend on the other rows, so the total is kept only on average.

    Parameters
    ----------
    model
        The `model` of a `Reweighting`, or its path.
    rows
        An array, a frame, a dict of columns, a path, a glob or `Files`.
    weights
        The old weights: an array, a column's name or an expression. By default the fit's column; `False` for none.
    cut
        An expression: by default the fit's, and `False` for none. A row that fails it gets NaN.
    replicas
        `True` gives the model's replicas instead, as (replica, row), and a number gives so many of them. They carry
        the error of the reweighting, but not the noise of these rows.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> model = ny.reweight(rng.normal(0, 1, 500), rng.normal(0.5, 1, 500), effort="quick").model
    >>> ny.apply_weights(model, [-1.0, 1.0]) > 1
    array([False,  True])
    """
    model, files = model_of(model), as_files(rows)
    known, count = model.remembered.with_cut(cut), _replica_count(model, replicas)
    if files and (weights is None or weights is False or isinstance(weights, str)):
        pieces = reweighted(model, files.as_fitted(known), weights, (), count)
        found = np.hstack([np.array([*piece.columns(not (files.cut or files.holdout)).values()]) for piece in pieces])
    else:
        sample = as_sample(rows, None if weights is False else weights, "source", positive_total=False)
        sample = known.weighted(sample, 0) if weights is None else sample
        passing = known.cut is None or sample.table.cut is not None or known.cut.passing(sample.table)
        found = np.where(passing, _reweighted(model, sample, count), np.nan)
    return found[1:] if count else found[0]


def scored(
    model: Model | ManyModel,
    files: Files | Processes,
    keep: Sequence[str] = (),
    error: bool = False,
    prior: float | Prior = None,
    explain: bool = False,
) -> Iterator[RowResults]:
    require_switch("error", error)
    require_switch("explain", explain)
    if isinstance(model, ManyModel):
        if error or explain:
            raise NeymanError("A file of errors or of shares is for a model of two hypotheses.")
        compute = partial(_scores_of_many, model, None if prior is None else model.shares_of(prior))
    else:
        if prior is not None:
            require_probability("prior", prior)
        compute = partial(_scores, model, error, cast("float | None", prior), explain)
    return results_by_row(files, compute, model.schema.subset, keep)


def reweighted(
    model: Model, files: Files | Processes, weights: object, keep: Sequence[str], replicas: int | None
) -> Iterator[RowResults]:
    if not (weights is False or isinstance(weights, str | None)):
        raise NeymanError("The weights of files are the name of a column, or an expression.")
    count, subset = _replica_count(model, replicas), model.remembered.subset.plus([weights or None])
    as_processes(files, "the source", weights or None)  # which refuses other weights
    return results_by_row(files, partial(_new_weights, model, weights, count), subset, keep)


def weight_columns(weights: np.ndarray, replicas: np.ndarray) -> Columns:
    return {"new_weight": weights} | {f"new_weight_{k}": own for k, own in enumerate(replicas)}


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


def is_padded(files: Files | Processes, output: PathLike | None) -> bool:
    """Rows that fail a cut keep their places. The rest of a holdout does so only in a friend tree."""
    if isinstance(files, Processes):  # their rows come from several trees
        return False
    if files.holdout:
        return bool(output) and as_path(output).suffix.lower() == ".root"
    return bool(files.cut or files.fitted_cut)


def _scores(model: Model, error: bool, prior: float | None, explain: bool, rows: Sample) -> Columns:
    results = {"log_ratio": model.log_ratio(rows)}
    if error:
        results["log_ratio_error"] = model.log_ratio_error(rows)
    if prior is not None:
        results["posterior"] = posterior_from(results["log_ratio"], prior)
    if explain:
        results |= {f"share_{name}": own for name, own in zip(model.columns, model.explain(rows).T)}
    return results


def _scores_of_many(model: ManyModel, shares: np.ndarray | None, rows: Sample) -> Columns:
    kinds = {"log_density": (logs := model.log_densities(rows))}
    if shares is not None:
        kinds["posterior"] = posteriors_from(logs, shares)
    return {f"{kind}_{name}": own for kind, matrix in kinds.items() for name, own in zip(model.hypotheses, matrix.T)}


def _new_weights(model: Model, weights: str | Literal[False] | None, replicas: int, sample: Sample) -> Columns:
    if not sample.processes:
        sample = model.remembered.weighted(sample, 0) if weights is None else weighted(sample, weights or None)
    found = _reweighted(model, sample, replicas)
    return weight_columns(found[0], found[1:])


def _replica_count(model: Model, wanted: bool | int | None) -> int:
    saved = len(model.summary.get("replicas", ()))
    if wanted is None or wanted is False:
        return saved if wanted is None else 0
    if wanted is not True:
        require_count("replicas", wanted, least=0)
    if wanted > saved:
        raise NeymanError(
            f"This model has {saved or 'no'} replicas. They are made when a reweighting is fitted, "
            "with replicas=N (--replicas N)."
        )
    return saved if wanted is True else wanted


def _reweighted(model: Model, sample: Sample, replicas: int) -> np.ndarray:
    """(set, row): the new weights, and then so many replicas."""
    own, saved = sample.weights, model.summary.get("reweighting", {"scale": 1.0, "cap": None})
    if model.summary.get("damps_negative_rows"):
        own = own * np.where(own < 0, model.output("negative_factor", sample), 1)
    found = np.tile(model.ratio(sample), (1 + replicas, 1))
    if replicas and len(sample):
        found[1:] *= model.output("replica_factors", sample).T[:replicas]
    for ratios, record in zip(found, [saved, *model.summary.get("replicas", ())]):
        ratios[:] = own * record["scale"] * np.minimum(ratios, record["cap"] or np.inf)
    return found


def _files(files: FilesLike | ProcessesLike) -> Files | Processes:
    return as_lazy(files, "the input") or Files(cast(PathLike, files))


def _check(model: ModelLike, rows: Files | Processes, output: PathLike) -> None:
    paths = [path for own in files_in(rows) for path in own.paths]
    check_output(output, [*paths, *([model] if isinstance(model, str | os.PathLike) else [])], TABLE_SUFFIXES)


def _written(pieces: Iterator[RowResults], files: Files | Processes, output: PathLike) -> int:
    counts = []

    def columns(piece: RowResults) -> Columns:
        counts.append(int(piece.selected.sum()))
        return piece.columns(is_padded(files, output))

    write_table(output, map(columns, pieces))
    return sum(counts)
