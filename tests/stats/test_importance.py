import numpy as np
import pytest

from neyman.stats.importance import permutation_importance


def test_the_rise_of_a_linear_models_squared_error_is_twice_each_parts_variance(rng):
    x, slopes = rng.normal(size=(4, 50_000)), np.array([1, 0, 2, 1])
    target = slopes @ x + rng.normal(size=50_000)
    rises = permutation_importance(
        lambda columns: np.mean((slopes @ np.array(columns) - target) ** 2),
        list(x),
        list(rng.permutation(x, axis=1)),
        {"first": [0], "unused": [1], "both others": [2, 3]},
    )
    assert rises == pytest.approx({"both others": 2 * (4 + 1), "first": 2, "unused": 0}, rel=0.03)
    assert list(rises) == ["both others", "first", "unused"]
