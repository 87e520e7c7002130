"""Find the stops in CSV files with Trackbeam and with MovingPandas, and print how far they agree and how long each takes.

MovingPandas gets the fixes that Trackbeam keeps, already in memory. Trackbeam is timed as a whole process, from the file.
"""
import argparse
import subprocess
import tempfile
import time
import warnings
from datetime import timedelta
from pathlib import Path

import geopandas
import movingpandas
import pandas
from race import generated


def overlap(ours: pandas.DataFrame, theirs: pandas.DataFrame) -> float:
    """Seconds for which an id is in a stop of both."""
    pairs = ours.merge(theirs, on="id", suffixes=("", "_too"))
    shared = pairs[["end", "end_too"]].min(axis=1) - pairs[["start", "start_too"]].max(axis=1)
    return float(shared.dt.total_seconds().clip(lower=0).sum()) if len(pairs) else 0.0


def compare(binary: str, source: Path, flags: list[str]) -> str:
    with tempfile.TemporaryDirectory() as out:
        command = [binary, "run", "--input", str(source), "--output", out, "--overwrite", "--stops", *flags]
        times = []
        for extra in (["--fixes"], [], [], []):
            start = time.perf_counter()
            subprocess.run(command + extra, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - start)
            if extra:
                fixes = pandas.read_parquet(Path(out, "fixes")).query("not filled")
        ours = geopandas.read_parquet(Path(out, "stops"))
    for table, column in ((fixes, "time"), (ours, "start"), (ours, "end")):
        table[column] = table[column].dt.tz_localize(None)
    start = time.perf_counter()
    tracks = movingpandas.TrajectoryCollection(fixes[["id", "time", "lat", "lon"]], "id", t="time", x="lon", y="lat")
    found = movingpandas.TrajectoryStopDetector(tracks).get_stop_time_ranges(max_diameter=200, min_duration=timedelta(minutes=5))
    took = time.perf_counter() - start
    theirs = pandas.DataFrame([(r.traj_id, r.t_0, r.t_n) for r in found], columns=["id", "start", "end"])
    both, our_time, their_time = overlap(ours[["id", "start", "end"]], theirs), ours["seconds"].sum(), sum((r.t_n - r.t_0).total_seconds() for r in found)
    return (f"| {source.name} | {len(fixes):,} | {len(ours):,} | {len(theirs):,} | {both / max(our_time, 1):.1%} | {both / max(their_time, 1):.1%} "
            f"| {min(times):.2f} s | {took:.1f} s | {took / min(times):.0f}x |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("files", nargs="*", type=Path)
    args, others = parser.parse_known_args()
    print("| file | fixes | our stops | theirs | of our time, in theirs | of theirs, in ours | Trackbeam | MovingPandas | ratio |\n" + "|---" * 9 + "|")
    for file in args.files or [generated("fleet.csv", "1e6")]:
        print(compare(args.binary, file, others), flush=True)
