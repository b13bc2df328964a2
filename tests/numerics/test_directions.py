"""Whitening, independent directions and clusters."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import fastica

from neyman.numerics.ica import independent_directions
from neyman.numerics.kmeans import cluster
from neyman.numerics.whitening import whitening


@given(st.integers(1, 6), st.integers(0, 3), st.integers(0, 1000))
def test_whitening_gives_the_identity_and_drops_what_does_not_vary(rank, extra, seed):
    basis = np.linalg.qr(np.random.default_rng(seed).normal(size=(rank + extra, rank)))[0]
    covariance = basis * np.arange(1, rank + 1) @ basis.T
    matrix = whitening(covariance, least_share=1e-9)
    np.testing.assert_allclose(matrix.T @ covariance @ matrix, np.eye(rank), atol=1e-9)
    root = whitening(covariance, ridge=0.5, symmetric=True)
    np.testing.assert_allclose(root @ root, np.linalg.inv(covariance + 0.5 * np.eye(rank + extra)), atol=1e-9)


def test_independent_directions_are_scikit_learns_and_normal_ones_do_not_count(rng):
    sources = np.c_[rng.laplace(0, 0.5**0.5, 8000), rng.uniform(-(3**0.5), 3**0.5, 8000), rng.normal(size=8000)]
    mixing = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    white = sources @ mixing
    white = (white - white.mean(axis=0)) @ whitening(np.cov(white.T), symmetric=True)
    rotation, departures = independent_directions(white)
    theirs = fastica(white, whiten=False, w_init=np.eye(3), tol=1e-6)[1]
    np.testing.assert_allclose(np.abs(theirs @ rotation).max(axis=0), 1, atol=1e-3)
    source = np.abs(mixing @ rotation).argmax(axis=0)
    assert sorted(source) == [0, 1, 2] and list(departures > 1) == list(source != 2)


def test_clusters_are_the_weighted_means_of_their_rows(rng):
    group, weights = rng.integers(3, size=600), rng.uniform(0.1, 2, 600)
    x = (rng.normal(size=(2, 600)) + 20 * np.array([[0, 1, 0], [0, 0, 1]])[:, group]).astype(np.float32)
    centres, member = cluster(x, weights, 3, rng, steps=5)
    assert len(set(zip(group, member))) == 3
    for k, centre in enumerate(centres):
        np.testing.assert_allclose(
            centre, np.average(x[:, member == k], axis=1, weights=weights[member == k]), atol=1e-4
        )
