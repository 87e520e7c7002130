"""The other side of kmeans.py.

kmeans_peer.py generate POINTS.parquet ROWSxFEATURES SEED writes points in 300 clouds.
kmeans_peer.py ENGINE POINTS.parquet K ROUNDS OUT.parquet clusters them, and prints the seconds and the inertia.
"""
import importlib
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MODULES = {"scikit-learn": "sklearn.cluster", "intelex": "sklearnex.cluster", "FAISS": "faiss"}


def generate(path: str, shape: str, seed: str) -> None:
    rows, features = (int(float(n)) for n in shape.split("x"))
    rng = np.random.default_rng(int(seed))
    points = rng.normal(size=(features, 300))[:, rng.integers(0, 300, rows)] + rng.normal(size=(features, rows))
    columns = {f"x{i}": column for i, column in enumerate(points.astype(np.float32))}
    pq.write_table(pa.table(columns), path, use_dictionary=False)


def cluster(engine: str, path: str, k: int, rounds: int, out: str) -> None:
    library = importlib.import_module(MODULES[engine])
    start = time.perf_counter()
    points = np.column_stack([column.to_numpy() for column in pq.read_table(path).columns])
    if engine == "FAISS":
        model = library.Kmeans(points.shape[1], k, niter=rounds, max_points_per_centroid=len(points))
        model.train(points, init_centroids=points[:k])
        squares, nearest = model.index.search(points, 1)
        clusters, inertia = nearest.ravel(), squares.sum(dtype=np.float64)
    else:
        model = library.KMeans(k, init=points[:k], n_init=1, max_iter=rounds, tol=0).fit(points)
        clusters, inertia = model.labels_, model.inertia_
    pq.write_table(pa.table({"cluster": clusters}), out)
    print(time.perf_counter() - start, float(inertia))


if __name__ == "__main__":
    if sys.argv[1] == "generate":
        generate(*sys.argv[2:])
    else:
        cluster(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
