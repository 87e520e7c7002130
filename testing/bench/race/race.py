"""Time Trackbeam beside Polars, DuckDB or Spark on generated files, and print a Markdown table.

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
SEED = int(os.environ.get("SEED", "2"))


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str

    def cell(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(*command: object) -> Run:
    start = time.perf_counter()
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6, output)


def best(runs: list[Run]) -> Run:
    """The least time, with the greatest peak."""
    return min(runs)._replace(megabytes=max(r.megabytes for r in runs))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names: str) -> None:
    row(*names)
    print("|---" * len(names) + "|")


def generated(name: str, rows: str = "1e7") -> Path:
    CACHE.mkdir(exist_ok=True)
    source = CACHE / f"{rows}-{SEED}-{name}"
    if not source.exists():
        run(sys.executable, HERE / "tracks.py", Path(name).stem, rows, source.with_stem("draft"), SEED)
        source.with_stem("draft").rename(source)
    return source


def trackbeam(binary: str | Path, source: Path, *flags: str) -> Run:
    shutil.rmtree(OURS, ignore_errors=True)
    return run(binary, "run", "--input", source, "--output", OURS, *flags)


def peer(engine: str, source: Path) -> Run:
    done = run(sys.executable, HERE / "peer.py", engine, source, THEIRS)
    return Run(float(done.output), done.megabytes, engine)


def total(path: Path, column: str) -> float:
    """Read in another process, since a child's peak memory starts from its parent's."""
    script = "import sys, pyarrow.parquet as q; print(sum(q.read_table(sys.argv[1])[sys.argv[2]].to_pylist()))"
    return float(run(sys.executable, "-c", script, path, column).output)


def race(binary: str, name: str, rows: str, peers: list[str], turns: int) -> None:
    source = generated(name, rows)
    trackbeam(binary, source)  # brings the file into the page cache
    ours = [trackbeam(binary, source)]
    theirs = [peer(engine, source) for engine in peers]
    for _ in range(turns - 1):
        ours.append(trackbeam(binary, source))
        theirs.append(peer(min(theirs).output, source))
    # A peer rejects fewer wrong fixes and counts drift as distance, so this only shows that both sides did the work.
    for column, tolerance in (("total_records", 0.02), ("total_km", 0.1)):
        if not math.isclose(total(OURS / "matrix", column), total(THEIRS, column), rel_tol=tolerance):
            sys.exit(f"{name}: the peer disagrees on {column}")
    own, fastest, leanest = best(ours), min(theirs), min(theirs, key=lambda r: r.megabytes)
    memory = [f"{leanest.output} {leanest.megabytes:,.0f} MB", f"{own.megabytes / leanest.megabytes:.2f}"]
    row(name, f"{own.seconds:.3g} s", f"{fastest.output} {fastest.seconds:.3g} s", f"{fastest.seconds / own.seconds:.1f}x",
        f"{own.megabytes:,.0f} MB", *(["", ""] if "spark" in peers else memory))  # the JVM is another process


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("files", nargs="+", help="SHAPE.csv or SHAPE.parquet; tracks.py lists the shapes")
    parser.add_argument("--rows", default="1e7")
    parser.add_argument("--peers", nargs="+", default=["polars", "duckdb"])
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    header("input", "Trackbeam", "fastest peer", "ratio", "our peak", "leanest peer", "share")
    for file in args.files:
        race(args.binary, file, args.rows, args.peers, args.turns)
