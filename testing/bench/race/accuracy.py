"""Measure the distance of simulated fleets in several ways, and print their errors as Markdown tables."""
import argparse
import json
import subprocess
import tempfile
import warnings
from pathlib import Path

import movingpandas
import numpy as np
import pandas
from race import HERE, header, row

EARTH_KM = 6371


def plain_km(fixes: pandas.DataFrame) -> pandas.Series:
    """The sum of the Haversine steps of each vehicle."""
    here = np.radians(fixes[["latitude", "longitude"]])
    before = here.groupby(fixes["vehicle_id"]).shift()
    north, east = (np.sin((here[axis] - before[axis]) / 2) ** 2 for axis in ("latitude", "longitude"))
    steps = 2 * EARTH_KM * np.arcsin(np.sqrt(north + np.cos(here["latitude"]) * np.cos(before["latitude"]) * east))
    return steps.groupby(fixes["vehicle_id"]).sum()


def movingpandas_km(fixes: pandas.DataFrame) -> list[pandas.Series]:
    """After its cleaner, and after its generalizer too."""
    tracks = movingpandas.TrajectoryCollection(fixes, "vehicle_id", t="timestamp", x="longitude", y="latitude")
    cleaned = movingpandas.OutlierCleaner(tracks).clean(v_max=150, units=("km", "h"))
    thinned = movingpandas.MinDistanceGeneralizer(cleaned).generalize(tolerance=25)
    return [pandas.Series({track.id: track.get_length() / 1000 for track in each}) for each in (cleaned, thinned)]


def our_km(binary: str, source: Path) -> pandas.Series:
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([binary, "run", "--input", source, "--output", out], check=True, stdout=subprocess.DEVNULL)
        return pandas.read_parquet(Path(out, "matrix")).set_index("id")["total_km"]


def errors(km: pandas.Series, true: pandas.Series) -> str:
    median, worst = np.percentile(abs(km.reindex(true.index, fill_value=0) / true - 1), [50, 95])
    return f"{median:.1%}, {worst:.1%}"


def compare(binary: str, folder: Path) -> None:
    subprocess.run(["go", "run", "-C", HERE.parent, "./scenes", folder], check=True)
    truths = {scene["Name"]: pandas.DataFrame(scene["Truth"]).T for scene in json.loads((folder / "scenes.json").read_text())}
    header("scene", "Trackbeam", "plain sum", "MovingPandas' cleaner", "and its generalizer")
    for name in (name for name in truths if not name.startswith("every")):
        fixes = pandas.read_csv(folder / f"{name}.csv", parse_dates=["timestamp"]).drop(columns="city")
        ways = [our_km(binary, folder / f"{name}.csv"), plain_km(fixes), *movingpandas_km(fixes)]
        row(name, *(errors(km, truths[name]["Km"].astype(float)) for km in ways))
    print()
    header("fixes", "`total_km` against the odometer")
    for name in (name for name in truths if name.startswith("every")):
        row(name, f"{our_km(binary, folder / f'{name}.csv').sum() / truths[name]['OdometerKm'].sum() - 1:+.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args().binary, Path(scratch))
