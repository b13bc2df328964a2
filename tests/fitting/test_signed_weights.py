import re

import numpy as np
import pytest

import neyman as ny

GRID = np.linspace(-0.5, 2, 11)


def test_a_subtracted_background_leaves_the_signals_ratio(rng):
    h1, weights = np.r_[rng.normal(1, 1, 20_000), rng.normal(-0.5, 1.5, 40_000)], np.repeat([1, -1], [40_000, 20_000])
    model = ny.fit(rng.normal(size=20_000), h1, weights1=weights)
    np.testing.assert_allclose(model.log_ratio(GRID), GRID - 0.5, atol=0.15)


@pytest.mark.parametrize("place", [0.0, 3.0])
@pytest.mark.long
def test_one_very_negative_row_changes_little(place, rng):
    h0, h1, weights = rng.normal(0, 1, 5000), np.r_[place, rng.normal(1, 1, 5000)], np.r_[-50, np.ones(5000)]
    np.testing.assert_allclose(
        ny.fit(h0, h1, weights1=weights).log_ratio(GRID), ny.fit(h0, h1[1:]).log_ratio(GRID), atol=0.1
    )


@pytest.mark.long
def test_a_region_of_negative_weight_is_named(rng):
    h0, h1 = ({"noise": rng.normal(size=5000), "x": rng.normal(shift, 1, 5000)} for shift in (0, 0.5))
    with pytest.warns(ny.NeymanWarning, match="net weight of H1 is negative where x > ") as caught:
        model = ny.fit(h0, h1, weights1=np.where(h1["x"] > 2, -1, 1))
    assert float(re.search(r"x > (\d\.?\d*?)\.? ", str(caught[0].message))[1]) == pytest.approx(2, abs=0.05)
    inside, outside = model.log_ratio({"noise": [0, 0], "x": [1, 3]})
    assert inside > 0 > outside > -np.inf


@pytest.mark.parametrize("scale, pairs", [(1000, 0), (1, 3000)])
@pytest.mark.long
def test_scaling_and_cancelling_pairs_change_nothing(scale, pairs, rng):
    h0, h1, extra, size = (
        rng.normal(0, 1, 4000),
        rng.normal(1, 1, 4000),
        rng.normal(-1, 2, pairs),
        rng.uniform(1, 99, pairs),
    )
    model = ny.fit(h0, np.r_[h1, extra, extra], weights1=scale * np.r_[np.ones(4000), size, -size])
    np.testing.assert_allclose(model.log_ratio(GRID), ny.fit(h0, h1).log_ratio(GRID), atol=0.1)


def test_signed_weights_on_a_discrete_column(rng):
    x, weights = np.repeat([0, 0, 1], [3000, 2000, 3000]), np.repeat([1, -1, 1], [3000, 2000, 3000])
    model = ny.fit(np.repeat([0, 1], 2000), x, weights1=weights)
    np.testing.assert_allclose(model.ratio([0, 1]), [0.5, 1.5], rtol=0.05)
