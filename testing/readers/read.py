"""Print a table's rows as JSON, as DuckDB or PyIceberg reads them."""
import json
import sys

import duckdb
from pyiceberg.table import StaticTable

reader, path = sys.argv[1:]
if reader == "duckdb":
    found = duckdb.sql("from read_parquet($files, hive_partitioning = true)", params={"files": f"{path}/**/*.parquet"})
    table = found.to_arrow_table()
else:
    table = StaticTable.from_metadata(path).scan().to_arrow()
json.dump(table.to_pylist(), sys.stdout, default=lambda time: time.isoformat())
