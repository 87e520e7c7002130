"""Time Trackbeam beside Polars and DuckDB on generated files, and print a Markdown table.

Trackbeam is timed as a whole process, and a peer without interpreter start and imports. The sides take turns, and each
one's best time counts. After the first turn only the faster peer runs.
"""
import argparse
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
CACHE = Path(tempfile.gettempdir(), "trackbeam-race")
OURS, THEIRS = CACHE / "ours", CACHE / "theirs.parquet"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def run(*command: object) -> Run:
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, output)


def peer(engine: str, source: Path) -> Run:
    done = run(sys.executable, HERE / "peer.py", engine, source, THEIRS)
    return Run(float(done.output), done.megabytes, engine)


def total(path: Path, column: str) -> float:
    """Read in another process, since a child's peak memory starts from its parent's."""
    script = "import sys, pyarrow.parquet as q; print(sum(q.read_table(sys.argv[1])[sys.argv[2]].to_pylist()))"
    return float(run(sys.executable, "-c", script, path, column).output)


def race(binary: str, name: str, rows: str, seed: int, turns: int) -> str:
    source = CACHE / f"{rows}-{seed}-{name}"
    if not source.exists():
        run(sys.executable, HERE / "tracks.py", Path(name).stem, rows, source, seed)
    ours: list[Run] = []
    theirs: list[Run] = []
    for _ in range(turns):
        shutil.rmtree(OURS, ignore_errors=True)
        ours.append(run(binary, "run", "--input", source, "--output", OURS))
        theirs += [peer(engine, source) for engine in ([min(theirs).output] if theirs else ["polars", "duckdb"])]
    for column, tolerance in (("total_records", 1e-4), ("stuck_count", 1e-3)):
        if not math.isclose(total(OURS / "matrix", column), total(THEIRS, column), rel_tol=tolerance):
            sys.exit(f"{name}: the peer disagrees on {column}")
    best, rival, peak = min(ours), min(theirs), max(r.megabytes for r in ours)
    return (f"| {name} | {rows} | {best.seconds:.2f} s | {peak:.0f} MB | {rival.output} {rival.seconds:.2f} s "
            f"| {rival.megabytes:.0f} MB | {rival.seconds / best.seconds:.1f}x |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("files", nargs="+", help="SHAPE.csv or SHAPE.parquet; tracks.py lists the shapes")
    parser.add_argument("--rows", default="1e7")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    CACHE.mkdir(exist_ok=True)
    print("| input | rows | Trackbeam | its peak | faster peer | its peak | ratio |\n|---|---|---|---|---|---|---|")
    for file in args.files:
        print(race(args.binary, file, args.rows, args.seed, args.turns), flush=True)
