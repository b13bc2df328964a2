"""A quick part of `python -m benchmarks.samples`: every procedure on every kind of sample."""

from functools import cache

import numpy as np
import pytest

from benchmarks.samples.kinds import KINDS, independent
from benchmarks.samples.procedures import PROCEDURES, most_errors, trials

pytestmark = pytest.mark.filterwarnings("ignore::neyman.NeymanWarning")
REPEATS = {"evaluate": 40, "compare": 14, "fit_test": 14, "glrt": 10, "CalibratedGlrt": 7}
FLAT = 0.15  # the root mean square of log r, where the alternative has 0.7


@cache
def independent_power(name):
    return trials(PROCEDURES[name].power, independent, REPEATS.get(name, 1)).mean()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", PROCEDURES)
@pytest.mark.long
def test_the_level_holds_and_power_is_kept(name, kind):
    procedure, repeats = PROCEDURES[name], REPEATS.get(name, 1)
    if kind == "wide" and name != "evaluate":  # slow, and the search among its columns has a price
        repeats = min(repeats, 2)
    null, power = (trials(trial, KINDS[kind], repeats) for trial in (procedure.null, procedure.power))
    assert np.isnan(null).mean() <= 0.1
    assert np.nansum(null) <= most_errors(repeats) if procedure.has_level else null.mean() < FLAT
    doubt = 2.5 * (0.4 / repeats) ** 0.5 if procedure.has_level and name != "fit_test" else 0.2
    assert kind == "wide" or np.nan_to_num(power).mean() > independent_power(name) - doubt
