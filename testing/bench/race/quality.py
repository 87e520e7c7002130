"""Compare the inertia that trackbeam cluster reaches by default with single starts of scikit-learn, as a Markdown table."""
import json
import shutil
import sys
import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from race import CACHE, OURS, run
from sklearn.cluster import KMeans


def datasets() -> Iterator[tuple[str, np.ndarray, int, np.ndarray | None]]:
    """Each one's name, points, k and any true centres."""
    rng = np.random.default_rng(5)

    def clouds(centres: np.ndarray, sizes: int | np.ndarray) -> np.ndarray:
        points = np.repeat(centres, sizes, axis=0)
        return points + rng.normal(size=points.shape)

    grid = 4.3 * np.indices((10, 10)).reshape(2, -1).T
    yield "100 clouds on a grid", clouds(grid, 1000), 100, grid
    yield "uniform", rng.random((50_000, 2)), 100, None
    yield "log-normal", rng.lognormal(0, 1.3, (300_000, 3)), 8, None
    centres = rng.normal(size=(64, 32))
    yield "64 uneven clouds", clouds(centres, rng.integers(100, 2000, 64)), 64, centres
    centres = 130 * rng.random((1000, 3))
    yield "1,000 clouds", clouds(centres, 100), 1000, centres
    yield "300 clouds that overlap", clouds(rng.normal(size=(300, 16)), 500), 256, None


def ours(k: int, *flags: str) -> tuple[float, float]:
    shutil.rmtree(OURS, ignore_errors=True)
    done = run(sys.argv[1], "cluster", "--input", CACHE / "quality.parquet", "--output", OURS, "--k", k, "--scale=false", *flags)
    return json.loads((OURS / "model.json").read_text())["inertia"], done.seconds


if __name__ == "__main__":
    CACHE.mkdir(exist_ok=True)
    print("| data | shape | k | inertia | time | distributed inertia | scikit-learn's | its time |\n" + "|---" * 8 + "|")
    for name, points, k, true in datasets():
        pq.write_table(pa.table({f"x{i}": column for i, column in enumerate(points.T.copy())}), CACHE / "quality.parquet")
        (inertia, seconds), (spread, _) = ours(k), ours(k, "--exact-values=10")
        start = time.perf_counter()
        theirs = [KMeans(k, n_init=1, random_state=seed).fit(points).inertia_ for seed in range(5)]
        each = (time.perf_counter() - start) / len(theirs)
        best = min(theirs) if true is None else KMeans(k, init=true, n_init=1).fit(points).inertia_
        print(f"| {name} | {len(points):,} × {points.shape[1]} | {k:,} | {inertia / best:.4f} | {seconds:.2f} s "
              f"| {spread / best:.4f} | {np.median(theirs) / best:.4f} | {each:.2f} s |", flush=True)
