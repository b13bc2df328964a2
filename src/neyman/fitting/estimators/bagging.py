"""Bagged trees."""

from typing import final

from neyman.fitting.estimators.forest import Bagged


@final
class Bagging(Bagged):
    """Trees on bootstrap samples, each split free to use any column."""

    features_per_split = None
