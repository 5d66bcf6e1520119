"""Writes TPC-H's tables and queries for a scale factor into a directory, with DuckDB 1.1."""

import sys
from pathlib import Path

import duckdb


def main(scale: int, directory: Path) -> None:
    database = directory / "generator.duckdb"
    with duckdb.connect(str(database)) as connection:
        connection.execute(f"CALL dbgen(sf = {scale})")
        for (table,) in connection.execute("SHOW TABLES").fetchall():
            path = directory / f"{table}.csv"
            connection.table(table).write_csv(str(path), sep="|", header=False)
        for number, text in connection.execute("FROM tpch_queries() ORDER BY 1").fetchall():
            (directory / f"q{number}.sql").write_text(text)
    database.unlink()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
