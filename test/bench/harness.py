"""What the suites share: connections, timing, comparing answers and reporting."""

import math
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import psycopg
from psycopg import sql

Rows = list[tuple[Any, ...]]
CORES = len(os.sched_getaffinity(0))
MEGABYTE = 1024 * 1024


@dataclass
class Report:
    """Paragraphs and tables in Markdown, and milliseconds by system and query for a chart."""

    blocks: list[str] = field(default_factory=list)
    series: dict[str, dict[str, float]] = field(default_factory=dict)

    def say(self, text: str) -> None:
        self.blocks.append(text)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        rule = ["---", *["--:"] * (len(header) - 1)]
        lines = [header, rule, *rows]
        self.blocks.append("\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines))

    def markdown(self) -> str:
        return "\n\n".join(self.blocks)


def cell(value: object) -> str:
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


class Session:
    """A connection that works in one schema, which it makes if need be."""

    def __init__(self, schema: str, host: Path | str | None = None, **settings: str) -> None:
        self.connection = psycopg.connect(
            host=str(host) if host else None, autocommit=True, prepare_threshold=None
        )
        self.connection.execute(
            sql.SQL("CREATE SCHEMA IF NOT EXISTS {}").format(sql.Identifier(schema))
        )
        for name, value in {"search_path": schema, **settings}.items():
            self.set(name, value)

    def set(self, name: str, value: str) -> None:
        self.connection.execute("SELECT pg_catalog.set_config(%s, %s, false)", (name, value))

    def run(self, text: str) -> Rows:
        cursor = self.connection.execute(text.encode())
        return cursor.fetchall() if cursor.description else []

    def seconds(self, text: str) -> float:
        start = time.perf_counter()
        self.run(text)
        return time.perf_counter() - start

    def copy(self, table: str, path: Path) -> float:
        """Seconds that the server takes to load a file of ours."""
        statement = sql.SQL("COPY {} FROM {} (FORMAT csv, DELIMITER '|')")
        return self.seconds(statement.format(sql.Identifier(table), str(path)).as_string())

    def megabytes(self, table: str) -> float:
        """A table's size with its TOAST relation and indexes."""
        query = "SELECT pg_catalog.pg_total_relation_size(%s)"
        return float(self.connection.execute(query, (table,)).fetchall()[0][0]) / MEGABYTE


def heap_session(schema: str) -> Session:
    return Session(schema, work_mem="256MB", maintenance_work_mem="1GB")


def teradata_session(schema: str) -> Session:
    return Session(schema, **{"tdext.dialect": "teradata"})


def open_duckdb(path: Path) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(str(path), config={"threads": CORES})
    connection.execute("SET enable_progress_bar = false")
    return connection


def duckdb_runner(connection: duckdb.DuckDBPyConnection) -> Callable[[str], Rows]:
    return lambda text: connection.execute(text).fetchall()


def race(
    systems: Mapping[str, Callable[[str], Rows]], text: str, runs: int
) -> tuple[dict[str, float], dict[str, Rows]]:
    """Each system's median milliseconds over warm runs, and its answer."""
    times, answers = {}, {}
    for name, run in systems.items():
        answers[name] = run(text)
        samples = []
        for _ in range(runs):
            start = time.perf_counter()
            run(text)
            samples.append((time.perf_counter() - start) * 1000)
        times[name] = statistics.median(samples)
    return times, answers


def require_identical(label: str, found: Rows, expected: Rows) -> None:
    """Digit for digit: 1.0 is not 1.00."""
    if repr(found) != repr(expected):
        raise SystemExit(f"{label}: the answers differ: {found[:3]} and {expected[:3]}")


def require_close(label: str, found: Rows, expected: Rows, tolerance: float = 1e-9) -> None:
    """For a peer with other types: DuckDB averages in floating point and pads no strings."""

    def close(a: object, b: object) -> bool:
        if isinstance(a, (Decimal, float)) and isinstance(b, (Decimal, float, int)):
            return math.isclose(a, b, rel_tol=tolerance)
        return str(a).rstrip() == str(b).rstrip()

    if len(found) != len(expected):
        raise SystemExit(f"{label}: {len(found)} rows instead of {len(expected)}")
    for row, other in zip(found, expected, strict=True):
        if not all(close(a, b) for a, b in zip(row, other, strict=True)):
            raise SystemExit(f"{label}: the answers differ: {row} and {other}")


def compare(
    queries: Mapping[str, str], systems: Mapping[str, Callable[[str], Rows]], runs: int = 5
) -> Report:
    """Times the queries on tdext and its peers, having checked that they answer alike."""
    peers = [name for name in systems if name != "tdext"]
    report = Report(series={name: {} for name in systems})
    for label, text in queries.items():
        times, answers = race(systems, text, runs)
        for peer in peers:
            check = require_identical if peer == "heap" else require_close
            check(f"{label} on tdext and {peer}", answers["tdext"], answers[peer])
        for name, milliseconds in times.items():
            report.series[name][label] = milliseconds

    lines = {label: [report.series[name][label] for name in systems] for label in queries}
    lines["**Geometric mean**"] = [
        statistics.geometric_mean(report.series[name].values()) for name in systems
    ]
    report.table(
        ["Query", *(f"{name}, ms" for name in systems), *(f"tdext / {peer}" for peer in peers)],
        [
            [label, *ms, *(f"{ms[0] / other:.3f}" for other in ms[1:])]
            for label, ms in lines.items()
        ],
    )
    return report


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE).stdout


def restart(*settings: str, shared_memory: str = "") -> None:
    """Ends every session.  `shared_memory` limits the size of the server's /dev/shm."""
    script = Path(__file__).with_name("restart.sh")
    output_of("env", f"SHM_SIZE={shared_memory}", script, *settings)


def environment() -> Report:
    fields = [line.split(":") for line in output_of("lscpu").splitlines()]
    processor = next(field[1].strip() for field in fields if field[0] == "Model name")
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1024 / MEGABYTE
    server = Session("public").run("SHOW server_version")[0][0].split()[0]
    return Report(
        [
            f"Measured on {CORES} cores ({processor}) with {gigabytes:.0f} GB of memory, "
            f"PostgreSQL {server} and DuckDB {duckdb.__version__}."
        ]
    )
