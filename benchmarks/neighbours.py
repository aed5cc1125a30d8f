"""Our k-means and neighbours against libraries', at the sizes that we use."""

import warnings

from scipy.cluster.vq import kmeans2
from sklearn.cluster import KMeans
from sklearn.neighbors import NearestNeighbors

from benchmarks.measure import best_times, table
from selftaught.core.arrays import pixel_rows, unit_length
from selftaught.features.embedding import partly_whiten
from selftaught.method.neighbours import k_means, nearest, neighbours
from tests.support.drawn import idx_arrays


def main(scratch):
    rows = pixel_rows(idx_arrays()[0])
    points = unit_length(partly_whiten(rows[:5000], 128, 1 / 6)(rows))
    few, wide = points[:5000, :64].copy(), rows[:10_000]

    def searched(among, asked, count):
        return NearestNeighbors(n_neighbors=count, algorithm="brute").fit(among).kneighbors(asked)

    jobs = {
        "300 clusters of 5,000, against scikit-learn": (
            lambda: k_means(few, 300, 0),
            lambda: KMeans(300, init="random", n_init=1, max_iter=10, random_state=0).fit(few),
        ),
        "The same against SciPy": (
            lambda: k_means(few, 300, 0),
            lambda: kmeans2(few, 300, minit="points", rng=0),
        ),
        "5 nearest of 2,000, for 10,000, against scikit-learn": (
            lambda: nearest(wide, wide[:2000], 5),
            lambda: searched(wide[:2000], wide, 5),
        ),
        "A graph of 60,000, against scikit-learn": (
            lambda: neighbours(points, 8),
            lambda: searched(points, points, 8),
        ),
    }
    with warnings.catch_warnings(action="ignore"):
        times = {name: best_times(*pair, repeats=2) for name, pair in jobs.items()}
    table(
        ("", "Ours, s", "Theirs, s", "Ratio"),
        ((name, *(f"{x:.2f}" for x in (a, b, a / b))) for name, (a, b) in times.items()),
    )
