"""A learned likelihood ratio."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from neyman.errors import require_probability
from neyman.io.sources import SampleLike
from neyman.model.fitted import Fitted

OUTPUTS = ("log_ratio", "log_ratio_error", "raw_score")
_LARGEST_EXPONENT = 700  # float64 overflows at e^709.8


@dataclass(frozen=True, eq=False, repr=False)
class Model(Fitted):
    """log f1(x)/f0(x) as one ONNX graph, from `ny.fit` or `ny.load`.

    Attributes
    ----------
    graph
        The serialised ONNX model, with preprocessing and calibration inside.
    schema
        The features, and how to find them in a table. `columns` lists their names.
    settings
        The learner, its parameters, the effort, the seed and the release.
    summary
        A dict of what the fit found, such as `summary["held_out"]["auc"]`. `neyman.model.records` has every key.

    Examples
    --------
    For N(1, 1) against N(0, 1), the log-ratio is x − ½.

    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> model = ny.fit(rng.normal(0, 1, 5000), rng.normal(1, 1, 5000), learner="fisher")
    >>> model.log_ratio([-0.5, 1.5]).round().tolist()
    [-1.0, 1.0]
    >>> model.posterior([0.5], prior=0.2).round(1).tolist()
    [0.2]
    >>> model.save("model.onnx")
    """

    KIND = "model"

    def log_ratio(self, x: SampleLike) -> np.ndarray:
        """log f1/f0 for each row, free of class sizes and weight totals, and always finite.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return self.output("log_ratio", x)

    def ratio(self, x: SampleLike) -> np.ndarray:
        """f1/f0 for each row, always finite.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return np.exp(np.minimum(self.log_ratio(x), _LARGEST_EXPONENT))

    def posterior(self, x: SampleLike, prior: float = 0.5) -> np.ndarray:
        """The probability of H1 for each row.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        prior
            The probability of H1 before the row is seen.
        """
        return posterior_from(self.log_ratio(x), prior)

    def log_ratio_error(self, x: SampleLike) -> np.ndarray:
        """About one standard error of `log_ratio`, from the size of the training samples. See docs/learners.md.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return self.output("log_ratio_error", x)

    def raw_score(self, x: SampleLike) -> np.ndarray:
        """The learner's output before calibration.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        """
        return self.output("raw_score", x)

    def explain(self, x: SampleLike, background: SampleLike | None = None) -> np.ndarray:
        """Each column's share of each row's log-ratio, as (row, column) in the order of `columns`. A row's sum to it.

        Parameters
        ----------
        x
            Rows: an array, a frame, a dict of columns, a path or a glob.
        background
            Rows to compare with, of which up to 64 are used. By default, typical values of each column in training.
        """
        return self._shares(partial(self.runtime.run, "log_ratio"), x, background)


def posterior_from(log_ratio: np.ndarray, prior: float) -> np.ndarray:
    require_probability("prior", prior)
    return np.exp(-np.logaddexp(0, np.log((1 - prior) / prior) - log_ratio))
