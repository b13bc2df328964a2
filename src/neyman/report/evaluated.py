"""`ny.evaluate`, whose result can draw itself."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, cast

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices, GroupLike
from neyman.errors import NeymanError
from neyman.inference.evaluation import FALSE_POSITIVE_RATES, Evaluation, evaluate_described
from neyman.inference.many_evaluation import ManyEvaluation, inputs_for
from neyman.inference.restoring import ModelLike, any_model_of
from neyman.io.described import Inputs, read_described
from neyman.io.hypotheses import each_by_name
from neyman.io.sources import SampleLike, WeightsLike
from neyman.model.many import ManyModel


class _Drawn:
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page.

        Parameters
        ----------
        path
            The file to write.
        """
        from neyman.report.pages import page_of  # Matplotlib is slow to import

        page_of(self).save(path)

    def _repr_html_(self) -> str:
        from neyman.report.pages import page_of

        return page_of(self).body()


@dataclass(frozen=True, eq=False, repr=False)
class Report(Evaluation, _Drawn):
    """The result of `evaluate`, which can be saved as a page or shown in a notebook.

    Every `*_error` is one standard error, from the number of independent units in the evaluated samples.

    Attributes
    ----------
    auc, auc_error
        The area under the ROC curve.
    false_positive_rate, true_positive_rate
        That curve, as the cut falls.
    kl_h1_h0, kl_h1_h0_error, kl_h0_h1, kl_h0_h1_error
        KL(f1‖f0), the mean of log r under H1; and KL(f0‖f1), the mean of −log r under H0.
    verdicts
        The checks, each with `check`, `passed` and `text`.
    ranking
        The rise in cross-entropy when each column is shuffled, the largest first.
    sculpting
        For each protected column: how far a cut at 50% efficiency changes H0, in bits, and the statistical floor.
    best_cut
        Where the weights are yields, the `cut` on log r of the greatest expected `significance`. It has the `signal`
        and the `background` that pass, each with its `_error`, and in `processes` each one's yield and error. Half of
        the units choose the cut, and the others measure it. None for rows that trained the model.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> model = ny.fit(rng.normal(0, 1, 500), rng.normal(1, 1, 500), effort="quick")
    >>> report = ny.evaluate(model, rng.normal(0, 1, 20_000), rng.normal(1, 1, 20_000))
    >>> round(report.efficiency(0.5), 1)
    0.8
    """


@dataclass(frozen=True, eq=False, repr=False)
class ManyReport(ManyEvaluation, _Drawn):
    """The result of `evaluate` for a `ManyModel`. Every figure counts the hypotheses equally.

    Attributes
    ----------
    confusion
        For each hypothesis, the shares of its rows at which each has the greatest density.
    accuracy, accuracy_error
        The mean of that matrix's diagonal, and its standard error.
    cross_entropy, cross_entropy_error
        The mean of −log of the true hypothesis's posterior.
    pairs
        For each two names, the area under their ROC curve and its standard error; the least first.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> old, new = ({"a": rng.normal(0, 1, 900), "b": rng.normal(1, 1, 900), "c": rng.normal(9, 1, 900)} for _ in "12")
    >>> report = ny.evaluate(ny.fit_many(old, learner="fisher"), new)
    >>> report.confusion.round(1).tolist()
    [[0.7, 0.3, 0.0], [0.3, 0.7, 0.0], [0.0, 0.0, 1.0]]
    """


def evaluate(
    model: ModelLike,
    h0: SampleLike | Mapping[str, SampleLike],
    h1: SampleLike | None = None,
    weights0: WeightsLike = None,
    weights1: WeightsLike = None,
    *,
    weights: Mapping[str, WeightsLike] | WeightsLike = None,
    label: str | None = None,
    group: GroupLike = None,
    counts: bool | None = None,
    cut: str | Literal[False] | None = None,
    false_positive_rates: Sequence[float] = FALSE_POSITIVE_RATES,
    protected: str | Sequence[str] = (),
    names: Sequence[str] | None = None,
) -> Report | ManyReport:
    """The weighted ROC curve, its area, efficiencies, and the KL divergence both ways, on new rows.

    For a model of many hypotheses: the confusion matrix, and each pair's ROC curve.

    Parameters
    ----------
    model
        A `Model`, a `ManyModel`, a `Test`, or the path of one.
    h0, h1
        The samples: each an array, a frame, a dict of columns, a path, a glob or `Files`. For a `ManyModel`,
        `h0` holds them all, as for `fit_many`.
    weights, label
        For a `ManyModel`, as for `fit_many`. By default they are those of the fit.
    weights0, weights1, group, counts
        As for `fit`. By default they are those of the fit, and `False` stands for none.
    cut
        An expression that rows must pass: by default the fit's, and `False` for none.
    false_positive_rates
        Those at which the summary gives the efficiency.
    protected
        Columns that a cut should not sculpt, beside those that the model was decorrelated from.
    names
        What the report calls H0 and H1. By default the names of their processes, or their labels.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> model = ny.fit(rng.normal(0, 1, 500), rng.normal(1, 1, 500), effort="quick")
    >>> report = ny.evaluate(model, rng.normal(0, 1, 5000), rng.normal(1, 1, 5000))
    >>> abs(report.auc - 0.76) < 3 * report.auc_error  # the best possible
    True
    """
    model = any_model_of(model)
    if isinstance(model, ManyModel):
        if not all(own is None for own in (h1, weights0, weights1, names)) or as_names("protected", protected):
            raise NeymanError("A model of many hypotheses takes one dict of samples by name, and `weights`.")
        inputs, group = inputs_for(model, each_by_name(h0), weights, group, label)
        choices = Choices(group=group, counts=counts)
        return ManyReport.of(model, read_described(inputs, choices, model.remembered.with_cut(cut)))
    if h1 is None or weights is not None or label is not None:
        raise NeymanError("A model of two hypotheses takes the samples h0 and h1, with `weights0` and `weights1`.")
    inputs = Inputs(
        (cast(SampleLike, h0), h1),
        (weights0, weights1),
        also=[*as_names("protected", protected), model.settings.get("event")],
    )
    described = read_described(inputs, Choices(group=group, counts=counts), model.remembered.with_cut(cut))
    return Report(**vars(evaluate_described(model, described, false_positive_rates, protected, names)))
