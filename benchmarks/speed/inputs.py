"""Events of a made-up detector: skewed, correlated, counted and cut."""

import numpy as np

COLUMNS = [f"v{k}" for k in range(16)]


def events(rows, rng):
    z = rng.normal(size=(rows, len(COLUMNS)))
    z[:, 1:8] += 0.6 * z[:, :7]
    return np.c_[30 * np.exp(0.5 * z[:, :4]), z[:, 4:12], np.pi * np.tanh(z[:, 12:14]), rng.poisson(3, (rows, 2))]


def log_odds(x):
    window = (x[:, 0] > 25) & (np.abs(x[:, 4]) < 1) & (x[:, 14] >= 2)
    return 1.2 * window + 0.7 * np.log(x[:, 1] / x[:, 2]) + 0.6 * np.cos(x[:, 12] - x[:, 13]) + 0.3 * x[:, 8] - 0.5


def samples(rows, rng):
    """H0 and H1, with half of the rows each. Their log-ratio is `log_odds` less a constant."""
    x = events(3 * rows, rng)
    y = rng.logistic(size=len(x)) < log_odds(x)
    return x[~y][: rows // 2], x[y][: rows // 2]
