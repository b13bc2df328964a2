"""`ny.evaluate`, whose result can draw itself."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices
from neyman.inference.evaluation import FALSE_POSITIVE_RATES, Evaluation, evaluate_described
from neyman.inference.restoring import model_of
from neyman.io.described import Inputs, read_described


@dataclass(frozen=True, eq=False, repr=False)
class Report(Evaluation):
    """An evaluation that can be saved as a page, or shown in a notebook."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page."""
        from neyman.report.pages import save_report  # Matplotlib is slow to import

        save_report(self, path)

    def _repr_html_(self) -> str:
        from neyman.report.pages import page_of

        return page_of(self).body()


def evaluate(
    model: Any,
    h0: Any,
    h1: Any,
    weights0: Any = None,
    weights1: Any = None,
    *,
    group: Any = None,
    counts: bool | None = None,
    cut: Any = None,
    false_positive_rates: Sequence[float] = FALSE_POSITIVE_RATES,
    protected: str | Sequence[str] = (),
) -> Report:
    """The weighted ROC curve, its area, efficiencies, and the KL divergence both ways, on new rows.

    `protected` names columns that a cut should not sculpt, beside those that the model was decorrelated from.
    The weights, `group` and `cut` are by default those of the fit, and `False` stands for none.
    """
    model = model_of(model)
    inputs = Inputs(
        (h0, h1), (weights0, weights1), also=[*as_names("protected", protected), model.settings.get("event")]
    )
    described = read_described(inputs, Choices(group=group, counts=counts), model.remembered.with_cut(cut))
    return Report(**vars(evaluate_described(model, described, false_positive_rates, protected)))
