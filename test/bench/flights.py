"""Everyday filters and groupings over 3M real flights, in a table made with Teradata DDL."""

import tempfile
from pathlib import Path

import datasets
from harness import (
    Report,
    Session,
    compare,
    duckdb_runner,
    heap_session,
    open_duckdb,
    teradata_session,
)

COLUMNS = """(flight_date DATE, departs TIME, delay INTEGER, distance INTEGER,
    origin CHAR(3), destination CHAR(3))"""
TERADATA_TABLE = f"""CREATE MULTISET TABLE flights, NO FALLBACK {COLUMNS}
    PRIMARY INDEX (origin, destination)
    PARTITION BY RANGE_N(flight_date BETWEEN DATE '2001-01-01' AND DATE '2001-12-31'
                         EACH INTERVAL '1' DAY)"""

QUERIES = {
    "Late flights": "SELECT count(*) FROM flights WHERE delay > 60",
    "One week": """SELECT flight_date, count(*), sum(delay) FROM flights
        WHERE flight_date BETWEEN DATE '2001-03-05' AND DATE '2001-03-11' GROUP BY 1 ORDER BY 1""",
    "One airport": """SELECT destination, count(*), avg(delay) FROM flights WHERE origin = 'SFO'
        GROUP BY 1 ORDER BY 1""",
    "Delay by airport": """SELECT origin, count(*), avg(delay), max(delay) FROM flights
        GROUP BY 1 ORDER BY 1""",
    "Busiest routes": """SELECT origin, destination, count(*) FROM flights
        GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 10""",
    "By month": """SELECT CAST(extract(month FROM flight_date) AS integer), count(*), sum(distance)
        FROM flights GROUP BY 1 ORDER BY 1""",
    "By hour": """SELECT CAST(extract(hour FROM departs) AS integer), avg(delay) FROM flights
        WHERE origin IN ('ORD', 'ATL', 'DFW') GROUP BY 1 ORDER BY 1""",
    "On time by distance": """SELECT distance - distance % 500, count(*),
        sum(CASE WHEN delay <= 15 THEN 1 ELSE 0 END) FROM flights GROUP BY 1 ORDER BY 1""",
    "Destinations": """SELECT origin, count(DISTINCT destination) FROM flights
        GROUP BY 1 ORDER BY 1""",
    "Worst delays": """SELECT delay, flight_date, origin, destination FROM flights
        ORDER BY 1 DESC, 2, 3, 4 LIMIT 10""",
}


def run() -> Report:
    path = datasets.flights()
    teradata_session("flights").run(TERADATA_TABLE)
    tdext, heap = Session("flights"), heap_session("flights_heap")
    heap.run(f"CREATE TABLE flights {COLUMNS}")
    for session in (tdext, heap):
        session.copy("flights", path)
        session.run("VACUUM ANALYZE flights")
    heap.run("CHECKPOINT")

    with tempfile.TemporaryDirectory() as scratch, open_duckdb(Path(scratch, "peer")) as duck:
        duck.execute(f"CREATE TABLE flights {COLUMNS}")
        duck.execute("COPY flights FROM $path (DELIMITER '|', HEADER false)", {"path": str(path)})
        duck.execute("CHECKPOINT")
        systems = {"tdext": tdext.run, "DuckDB": duckdb_runner(duck), "heap": heap.run}
        report = compare(QUERIES, systems)

    size, heap_size = tdext.megabytes("flights"), heap.megabytes("flights")
    report.say(
        f"The table takes {size:.1f} MB, {size / heap_size:.2f} of heap's {heap_size:.0f} MB."
    )
    return report
