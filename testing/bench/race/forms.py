"""Write the fixes of a Parquet file from tracks.py in another form: forms.py SOURCE FORM OUT."""
import gzip
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl

ISO = "%Y-%m-%dT%H:%M:%SZ"
WHEN = pl.col("timestamp")
Writer = Callable[[pl.DataFrame, Path], object]


def csv(*columns: pl.Expr, **options: Any) -> Writer:
    return lambda fixes, out: fixes.with_columns(*columns).write_csv(out, **{"datetime_format": ISO, "float_scientific": False} | options)


def gzipped(fixes: pl.DataFrame, out: Path) -> None:
    out.write_bytes(gzip.compress(fixes.write_csv(datetime_format=ISO).encode(), 6))


def small_files(fixes: pl.DataFrame, out: Path) -> None:
    out.mkdir()
    for number, part in enumerate(fixes.sort("user_id", maintain_order=True).iter_slices(len(fixes) // 10_000)):
        csv()(part, out / f"{number}.csv")


def gpx(fixes: pl.DataFrame, out: Path) -> None:
    point = pl.format('<trkpt lat="{}" lon="{}"><time>{}</time></trkpt>', "latitude", "longitude", WHEN.dt.strftime(ISO))
    tracks = fixes.drop_nulls().group_by("user_id").agg(points=point.str.join("\n"))
    out.mkdir()
    for name, points in tracks.iter_rows():
        (out / f"{name}.gpx").write_text(f'<?xml version="1.0"?>\n<gpx version="1.1"><trk><trkseg>\n{points}\n</trkseg></trk></gpx>\n')


FORMS: dict[str, Writer] = {
    "plain CSV": csv(),
    "all cells quoted": csv(quote_style="always"),
    "CRLF, semicolons and decimal commas": csv(line_terminator="\r\n", separator=";", decimal_comma=True),
    "20 unused columns": csv(*(pl.lit(i * 7).alias(f"extra{i}") for i in range(20))),
    "offsets and fractions": csv(datetime_format="%Y-%m-%dT%H:%M:%S%.3f+00:00"),
    "12-hour clocks": csv(datetime_format="%Y-%m-%d %I:%M:%S %p"),
    "separate dates": csv(WHEN.dt.strftime("%Y-%m-%d").alias("date"), WHEN.dt.strftime("%H:%M:%S")),
    "epoch milliseconds": csv(WHEN.dt.epoch("ms")),
    "ids of 36 bytes": csv(pl.col("user_id").str.pad_start(36, "f")),
    "degrees with 15 decimals": csv(pl.col("latitude", "longitude") * (1 + 1e-9 / 3)),
    "gzip": gzipped,
    "10,000 files": small_files,
    "JSON Lines": lambda fixes, out: fixes.with_columns(WHEN.dt.strftime(ISO)).write_ndjson(out),
    "GPX, a file for each id": gpx,
}

if __name__ == "__main__":
    if len(sys.argv) == 1:
        print("\n".join(FORMS))
    else:
        FORMS[sys.argv[2]](pl.read_parquet(sys.argv[1]), Path(sys.argv[3]))
