"""The main job on another engine: peer.py {polars,duckdb,spark} INPUT OUT.parquet.

A peer does less than Trackbeam, which favours it: one simple spike test, a plain sum, and no stops, filling or rejected rows.
Prints the job's seconds, without interpreter start and imports.
"""
import importlib
import os
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

MAX_KMH, MAX_GAP_S, EARTH_KM = 500, 1800, 6371
FEATURES = ["total_km", "average_speed", "stuck_count"]


def km_sql(lat: str, lon: str) -> str:
    return f"""2 * {EARTH_KM} * asin(sqrt(least(1, power(sin(radians(lat - {lat}) / 2), 2)
        + cos(radians(lat)) * cos(radians({lat})) * power(sin(radians(lon - {lon}) / 2), 2))))"""


def matrix_sql(seconds: str) -> str:
    by_time = "OVER (PARTITION BY id ORDER BY t)"
    previous = f"lag(lat) {by_time} plat, lag(lon) {by_time} plon, t - lag(t) {by_time} s"
    step = f"CASE WHEN s IS NOT NULL THEN {km_sql('plat', 'plon')} END"
    return f"""
    WITH valid AS (SELECT user_id id, {seconds} t, latitude lat, longitude lon, lower(trim(city)) city FROM fixes
        WHERE abs(latitude) <= 90 AND abs(longitude) <= 180 AND (latitude <> 0 OR longitude <> 0)),
    tied AS (SELECT *, lag(t) OVER (PARTITION BY id ORDER BY t, lat, lon, city) pt FROM valid),
    once AS (SELECT id, t, lat, lon, city, {previous} FROM tied WHERE pt IS NULL OR pt <> t),
    rated AS (SELECT id, t, lat, lon, city, coalesce({step} * 3600 > {MAX_KMH} * s, false) fast FROM once),
    marked AS (SELECT *, fast AND coalesce(lead(fast) {by_time}, false) spike FROM rated),
    kept AS (SELECT id, city, lat, lon, {previous} FROM marked WHERE NOT spike),
    steps AS (SELECT id, city, s, {step} km FROM kept),
    flags AS (SELECT *, km * 3600 <= {MAX_KMH} * s ok FROM steps)
    SELECT city, id, coalesce(sum(km) FILTER (WHERE ok), 0) total_km, count(*) total_records,
        count(*) FILTER (WHERE km = 0) stuck_count, count(*) FILTER (WHERE NOT ok) teleport_count,
        sum(km) FILTER (WHERE ok AND s <= {MAX_GAP_S}) * 3600
            / sum(s) FILTER (WHERE ok AND s <= {MAX_GAP_S}) average_speed
    FROM flags GROUP BY city, id"""


def on_duckdb(path: str) -> pa.Table:
    import duckdb

    db = duckdb.connect()
    db.execute("SET enable_progress_bar = false")
    (db.read_parquet(path) if path.endswith(".parquet") else db.read_csv(path)).create_view("fixes")
    return db.execute(matrix_sql("epoch(timestamp)")).to_arrow_table()


def on_spark(path: str) -> pa.Table:
    """Its time includes starting the JVM."""
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    builder = SparkSession.builder.master("local[*]")
    for name, value in {"ui.enabled": "false", "ui.showConsoleProgress": "false", "driver.bindAddress": "127.0.0.1", "driver.host": "127.0.0.1",
                        "driver.memory": "8g", "sql.shuffle.partitions": "8"}.items():
        builder = builder.config("spark." + name, value)
    spark = builder.getOrCreate()
    schema = "user_id string, timestamp timestamp, latitude double, longitude double, city string"
    (spark.read.parquet(path) if path.endswith(".parquet") else spark.read.csv(path, schema, header=True)).createOrReplaceTempView("fixes")
    return spark.sql(matrix_sql("unix_micros(timestamp) / 1e6")).toArrow()


def on_polars(path: str) -> pa.Table:
    import polars as pl

    c = pl.col
    fixes = pl.scan_parquet(path) if path.endswith(".parquet") else pl.scan_csv(
        path, schema_overrides={"user_id": pl.Categorical, "timestamp": pl.Datetime("us", "UTC")})
    lat, lon = c.lat.radians(), c.lon.radians()
    same_id = c.key == c.key.shift()
    half_chord = ((lat.diff() / 2).sin() ** 2 + lat.cos() * lat.cos().shift() * (lon.diff() / 2).sin() ** 2)
    steps = {"km": pl.when(same_id).then(2 * EARTH_KM * half_chord.clip(0, 1).sqrt().arcsin()),
             "s": pl.when(same_id).then(c.t.diff() / 1e6)}
    fast = c.km * 3600 > MAX_KMH * c.s
    timed = ~c.fast & (c.s <= MAX_GAP_S)
    return (fixes
            .select(id=c.user_id.cast(pl.Categorical), t=c.timestamp.dt.epoch("us"), lat=c.latitude, lon=c.longitude,
                    city=c.city.str.strip_chars().str.to_lowercase().cast(pl.Categorical))
            .filter(c.lat.abs() <= 90, c.lon.abs() <= 180, (c.lat != 0) | (c.lon != 0))
            .with_columns(key=c.id.to_physical()).sort("key", "t", "lat", "lon")
            .filter(~(same_id & (c.t == c.t.shift())).fill_null(False))
            .with_columns(**steps).filter(~(fast & fast.shift(-1)).fill_null(False))
            .with_columns(**steps).with_columns(fast=fast)
            .with_columns(counted_km=pl.when(~c.fast).then(c.km), stuck=c.km == 0,
                          timed_km=pl.when(timed).then(c.km), timed_s=pl.when(timed).then(c.s))
            .group_by("city", "id")
            .agg(c.timed_km.sum(), c.timed_s.sum(), total_km=c.counted_km.sum(), total_records=pl.len(),
                 stuck_count=c.stuck.sum(), teleport_count=c.fast.sum())
            .with_columns(c.city.cast(pl.String), c.id.cast(pl.String),
                          average_speed=pl.when(c.timed_s > 0).then(c.timed_km * 3600 / c.timed_s))
            .drop("timed_km", "timed_s").collect(engine="streaming").to_arrow())


def cluster(matrix: pa.Table) -> pa.Table:
    points = np.column_stack([matrix[f].to_numpy().astype(float) for f in FEATURES])
    known = ~np.isnan(points).any(axis=1)
    clusters = np.full(len(points), -1)
    clusters[known] = KMeans(3, random_state=42).fit_predict(StandardScaler().fit_transform(points[known]))
    return matrix.append_column("cluster", pa.array(clusters, mask=~known))


if __name__ == "__main__":
    engine, source, out = sys.argv[1:]
    importlib.import_module({"spark": "pyspark.sql"}.get(engine, engine))  # A machine may have only this one.
    start = time.perf_counter()
    matrix = {"polars": on_polars, "duckdb": on_duckdb, "spark": on_spark}[engine](source)
    pq.write_table(cluster(matrix), out, compression="snappy")
    print(time.perf_counter() - start)
