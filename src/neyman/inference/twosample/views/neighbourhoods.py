"""Views of all columns at once, through the distances between rows: kernels and clusters."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from neyman.inference.twosample.views.coordinates import Coordinates
from neyman.inference.twosample.views.smooth import FEW_COLUMNS, LARGEST_FACTOR
from neyman.inference.twosample.views.view import View, groups_of
from neyman.numerics.gaussian_kernel import Landmarks
from neyman.numerics.kmeans import cluster
from neyman.numerics.whitening import principal_axes

_MOST_LANDMARKS, _ROWS_FOR_WIDTHS = 200, 500
_WIDTHS = {"broad": (0.5, 1.5), "local": (0.03, 1.2)}  # a quantile of the distances, and how many widths that is
_LEAST_WIDTH, _LEAST_COMPONENT = 1e-2, 1e-3  # in the features' own units; as a share of the largest variance
_CLUSTER_COUNTS, _LEAST_IN_A_CLUSTER = (2, 4, 8, 16, 40, 100), 8
_MOST_FOR_MEANS = 16  # clusters of a partition: a mean needs more rows than a count does, and a covariance more still
_MOST_COLUMNS, _MOST_FOR_COVARIANCES = 100, 64  # beyond these, distances say little and products cost much
_SHARE_OF_POPULATIONS = 0.7  # of the level


def kernels(some: Coordinates, rng: np.random.Generator) -> Iterator[View]:
    """The principal components of a Gaussian kernel's features.

    The maximum mean discrepancy (Gretton and others, 2012) weights their z² by their variances. Here the prior follows
    the roots of those, which gives the smaller components more say.
    """
    width, count = some.x.shape
    centres = cluster(some.x, np.ones(count), min(_MOST_LANDMARKS, 1 + count // 3), rng, steps=1)[0].astype(float)
    gaps = np.sqrt(np.square(some.x[:, :_ROWS_FOR_WIDTHS].T[:, None] - centres).sum(axis=2))
    for name, (quantile, widths) in _WIDTHS.items():
        size = max(np.quantile(gaps, quantile) / widths, _LEAST_WIDTH)
        kernel = Landmarks(np.arange(width), np.full(width, 1 / size), centres)
        to_features = kernel.to_features()
        covariance = np.cov(to_features @ kernel.between(some.x.T))
        variances, vectors = principal_axes(covariance, least_share=_LEAST_COMPONENT)
        rotation = (vectors.T @ to_features).astype(np.float32)

        def components(rows: Coordinates, kernel: Landmarks = kernel, rotation: np.ndarray = rotation) -> np.ndarray:
            return rotation @ kernel.between(rows.x.T)

        if variances[-1] > 1e-12:
            groups = groups_of(1, np.sqrt(variances / variances[-1]))
            yield View(f"a {name} kernel", components, groups)


def clusters(some: Coordinates, rng: np.random.Generator) -> Iterator[View]:
    """The moments of order 0, 1 and 2 within the clusters of k-means, for several k."""
    width, count = some.x.shape
    sizes = [size for size in _CLUSTER_COUNTS if _LEAST_IN_A_CLUSTER * size <= count]
    if not sizes or width > _MOST_COLUMNS:
        return
    partitions = [cluster(some.x, np.ones(count), size, rng, steps=4)[0] for size in sizes]

    def populations(rows: Coordinates) -> np.ndarray:
        return np.vstack([_membership(centres, rows) for centres in partitions])

    yield View("a cluster's population", populations, groups_of(sum(sizes), [1]), _SHARE_OF_POPULATIONS, counts=True)
    yield _moments_within([centres for centres in partitions if len(centres) <= _MOST_FOR_MEANS], some)


def _moments_within(partitions: Sequence[np.ndarray], some: Coordinates) -> View:
    """Means and covariances, with three kinds of alternative that are as likely.

    They are: one cluster's spread or mean; one covariance, in all clusters of a partition; and all covariances in one
    cluster. Covariances are taken only in the coarsest two partitions, or one if the table is wide.
    """
    width = len(some.x)
    coarse = partitions[: 2 if width <= FEW_COLUMNS else 1 if width <= _MOST_FOR_COVARIANCES else 0]
    first, second = np.triu_indices(width)
    middles = [_means(some.normal, _membership(centres, some)) for centres in coarse]

    def by_partition(rows: Coordinates) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Values as (feature, row), and the clusters that they are taken within."""
        members = [_membership(centres, rows) for centres in partitions]
        for centres, member in zip(partitions, members):
            offsets = rows.x - centres.T @ member
            yield np.vstack([np.linalg.norm(offsets, axis=0), offsets]), member
        for middle, member in zip(middles, members):
            z = np.clip(rows.normal - middle @ member, -LARGEST_FACTOR, LARGEST_FACTOR)
            yield z[first] * z[second], member

    typical = [_means(values, member) for values, member in by_partition(some)]

    def moments(rows: Coordinates) -> np.ndarray:
        """Centred in each cluster, so that they do not also follow its population."""
        parts = [member[:, None] * (own - mean @ member) for (own, member), mean in zip(by_partition(rows), typical)]
        return np.vstack([part.reshape(-1, rows.x.shape[1]) for part in parts], dtype=np.float32)

    distance = np.eye(width + 1)[0]
    groups = groups_of(sum(map(len, partitions)), distance, 1 - distance)
    counts = [groups.shape[0]]
    if coarse:
        one_entry = sparse.block_diag([_across_clusters(len(centres), len(first)) for centres in coarse])
        one_cluster = groups_of(sum(map(len, coarse)), np.ones(len(first)))
        groups = sparse.block_diag([groups, sparse.vstack([one_entry, one_cluster])], format="csr")
        counts += [one_entry.shape[0], one_cluster.shape[0]]
    priors = np.repeat(np.log(np.divide(counts[0], counts)), counts).astype(np.float32)
    return View("a cluster's mean or covariance", moments, groups, log_priors=priors)


def _across_clusters(count: int, entries: int) -> sparse.csr_array:
    """A group for each entry, where the features are by cluster and then by entry."""
    return groups_of(entries, np.ones(count))[:, np.arange(entries * count).reshape(entries, count).T.ravel()]


def _membership(centres: np.ndarray, rows: Coordinates) -> np.ndarray:
    """(cluster, row): 1 where the centre is the nearest."""
    nearest = (np.square(centres).sum(axis=1)[:, None] / 2 - centres @ rows.x).argmin(axis=0)
    return (nearest == np.arange(len(centres))[:, None]).astype(np.float32)


def _means(values: np.ndarray, member: np.ndarray) -> np.ndarray:
    """(feature, cluster)."""
    return values @ member.T / np.maximum(member.sum(axis=1), 1)
