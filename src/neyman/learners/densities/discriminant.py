"""Fisher's linear discriminant (1936): w = 2 (V0 + V1)⁻¹ (μ1 − μ0), with the score 0 midway between the means."""

from dataclasses import replace

import numpy as np

from neyman.learners.cross_fitting import NO_FOLD, cross_fit_forward
from neyman.learners.densities.gaussians import Moments, class_moments
from neyman.learners.densities.normal_classes import discriminants, fit_normal_classes
from neyman.learners.linear.line import Line
from neyman.learners.task import Fit, Task
from neyman.model.records import TableRow

_RIDGE = 1e-6  # the rounding of features in float32, so that equal columns can be solved for


def fit_discriminant(task: Task) -> Fit:
    assert task.encoder is not None
    features = np.arange(task.x.shape[1])
    moments, units = class_moments(task, features), [column.unit for column in task.encoder.numeric]
    units += [1.0] * len(features)
    if task.classes > 2:
        slopes = discriminants([own[NO_FOLD] for own in moments])[0]
        table: list[TableRow] = [
            {"column": name, **{f"for {task.class_name(k)}": float(w / unit) for k, w in enumerate(row)}}
            for name, row, unit in zip(task.names, slopes, units)
        ]
        return replace(fit_normal_classes(task, features, pooled=True), tables={"Coefficients": table})
    lines = [_line(h0, h1) for h0, h1 in zip(*moments)]
    table = [
        {"column": name, "coefficient": float(w / unit), "per_standard_deviation": float(w * spread)}
        for name, w, unit, spread in zip(task.names, lines[NO_FOLD].slopes, units, task.x.std(axis=0))
    ]
    return replace(cross_fit_forward(task, lambda k: lines[k], is_log_ratio=False), tables={"Coefficients": table})


def _line(h0: Moments, h1: Moments) -> Line:
    slopes = np.linalg.solve((h0.covariance + h1.covariance) / 2 + _RIDGE * np.eye(len(h0.mean)), h1.mean - h0.mean)
    return Line(slopes, float(-slopes @ (h0.mean + h1.mean) / 2), np.arange(len(slopes)))
