"""The keywords of a fit, for procedures that pass them on."""

import math
import time
from typing import TYPE_CHECKING, TypedDict

from neyman.data.column_subset import as_names
from neyman.data.describing.choices import Choices, GroupLike
from neyman.errors import NeymanError, require_number
from neyman.hints import ColumnNames

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

_LONGEST_LIMIT = 1e8  # seconds: three years
type LearnerLike = BaseEstimator | str | None  # ours are estimators too


class LearningOptions(TypedDict, total=False):
    missing: float | None
    effort: str
    seed: int


class LearnerOptions(LearningOptions, total=False):
    learner: LearnerLike


class FitOptions(LearnerOptions, total=False):
    """Those of `fit_described`."""

    event: str | None
    folds: int


class KeywordsBesideSeed(TypedDict, total=False):
    """Those of `ny.fit` after the samples and their weights, for a procedure that has a seed of its own."""

    learner: LearnerLike
    effort: str
    missing: float | None
    event: str | None
    folds: int
    group: GroupLike
    counts: bool | None
    columns: ColumnNames | None
    exclude: ColumnNames
    include: ColumnNames
    max_rows: int | None


class FitKeywords(KeywordsBesideSeed, total=False):
    seed: int


def limited(effort: str | None, time_limit: float | None, since: float | None = None) -> tuple[str, float]:
    """The effort, which under a limit is the highest to try; and the deadline, in seconds since 1970."""
    if time_limit is None:
        return "normal" if effort is None else effort, math.inf
    require_number("time_limit", time_limit, 1e-3, _LONGEST_LIMIT)
    return "best" if effort is None else effort, (since or time.time()) + time_limit


def split_options(keywords: FitKeywords) -> tuple[Choices, FitOptions]:
    """The keywords of `fit`, as those that describe the samples and those of `fit_described`."""
    if unknown := keywords.keys() - FitKeywords.__annotations__.keys():
        raise NeymanError(f"A fit has no option {min(unknown)!r}, only {', '.join(FitKeywords.__annotations__)}.")
    rest = keywords.copy()
    rest.pop("max_rows", None)
    exclude = [*as_names("exclude", rest.pop("exclude", None)), *as_names("event", rest.get("event"))]
    said = (
        rest.pop("columns", None),
        exclude,
        rest.pop("include", ()),
        rest.pop("group", None),
        rest.pop("counts", None),
    )
    return Choices(*said), rest
