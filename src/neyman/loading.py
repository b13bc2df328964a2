"""`ny.load`."""

import os
from typing import TYPE_CHECKING

from neyman.inference.restoring import restored, understood
from neyman.model.archive import read_archive

if TYPE_CHECKING:
    from neyman.inference.analysis.fitted_analysis import Analysis
    from neyman.inference.family.learned_family import Family
    from neyman.inference.fixed_test import Test
    from neyman.inference.twosample.calibrated import CalibratedGlrt
    from neyman.model.many import ManyModel
    from neyman.model.model import Model
    from neyman.monitoring.detector import Detector

type Loaded = Model | ManyModel | Test | CalibratedGlrt | Analysis | Family | Detector


def load(path: str | os.PathLike[str]) -> Loaded:
    """The model, test, analysis, family or detector that was saved at `path`. No code from the file is run.

    Parameters
    ----------
    path
        A file that `save` wrote, in this release or an earlier one.

    Examples
    --------
    >>> import numpy as np
    >>> import neyman as ny
    >>> rng = np.random.default_rng(0)
    >>> ny.fit({"x": rng.normal(0, 1, 500)}, {"x": rng.normal(1, 1, 500)}, learner="fisher").save("model.onnx")
    >>> ny.load("model.onnx").columns
    ['x']
    """
    graph, record = read_archive(path)
    with understood(path):
        if record["kind"] == "glrt":
            from neyman.inference.twosample.calibrated import CalibratedGlrt

            return CalibratedGlrt.from_record(record, path)
        if record["kind"] == "analysis":
            from neyman.inference.analysis.fitted_analysis import Analysis

            return Analysis.from_record(graph, record)
        if record["kind"] == "family":
            from neyman.inference.family.learned_family import Family

            return Family.from_record(graph, record)
        if record["kind"] != "detector":
            return restored(graph, record)
        from neyman.monitoring.detector import Detector  # only a detector pays for importing Numba

        return Detector.from_record(graph, record, path)
