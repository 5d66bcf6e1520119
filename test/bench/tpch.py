"""TPC-H on tdext, indexed heap and DuckDB."""

import re
import statistics
from collections.abc import Callable
from functools import cache, partial

import duckdb

import datasets
import tpch_schema
from harness import (
    CORES,
    Report,
    Rows,
    Session,
    compare,
    duckdb_runner,
    heap_session,
    open_duckdb,
    race,
    require_close,
    require_identical,
    restart,
    teradata_session,
)
from memory import all_shared_bytes, peak_megabytes
from tpch_schema import TABLES

SMALL_BUDGET_MB = 256


def queries(scale: int) -> dict[str, str]:
    directory = datasets.tpch(scale)
    return {f"Q{n}": (directory / f"q{n}.sql").read_text() for n in range(1, 23)}


def load(session: Session, scale: int, definition: Callable[[str], str]) -> float:
    """Loads every table, and returns the seconds that lineitem took."""
    seconds = {}
    for name in TABLES:
        session.run(definition(name))
        session.run("CHECKPOINT")
        seconds[name] = session.copy(name, datasets.tpch(scale) / f"{name}.csv")
        session.run(f"VACUUM ANALYZE {name}")
    return seconds["lineitem"]


@cache
def loaded_tdext(scale: int) -> tuple[Session, float]:
    session = Session(f"tpch{scale}")
    return session, load(session, scale, tpch_schema.tdext)


def loaded_duckdb(scale: int) -> Callable[[str], Rows]:
    directory = datasets.tpch(scale)
    path = directory / f"peer-{duckdb.__version__}.duckdb"
    if not path.exists():
        unfinished = path.with_suffix(".part")
        unfinished.unlink(missing_ok=True)
        with open_duckdb(unfinished) as connection:
            for name in TABLES:
                connection.execute(tpch_schema.plain(name))
                copy = f"COPY {name} FROM $path (DELIMITER '|', HEADER false)"
                connection.execute(copy, {"path": str(directory / f"{name}.csv")})
        unfinished.rename(path)
    return duckdb_runner(open_duckdb(path))


def scale_1() -> Report:
    tdext, tdext_seconds = loaded_tdext(1)
    heap = heap_session("tpch1_heap")
    heap_seconds = load(heap, 1, tpch_schema.plain)
    tdext_size, heap_size = tdext.megabytes("lineitem"), heap.megabytes("lineitem")
    for name, table in TABLES.items():
        heap.run(f"ALTER TABLE {name} ADD PRIMARY KEY ({table.key})")
        for columns in table.heap_indexes:
            heap.run(f"CREATE INDEX ON {name} ({columns})")
    heap.run("CHECKPOINT")

    report = compare(queries(1), {"tdext": tdext.run, "DuckDB": loaded_duckdb(1), "heap": heap.run})
    report.table(
        ["lineitem", "tdext", "heap without indexes", "tdext / heap"],
        [
            ["COPY, s", tdext_seconds, heap_seconds, tdext_seconds / heap_seconds],
            ["Size, MB", tdext_size, heap_size, tdext_size / heap_size],
        ],
    )
    return report


def scale_10() -> Report:
    tdext, _ = loaded_tdext(10)
    tdext.run("CHECKPOINT")
    duck = loaded_duckdb(10)
    report = compare(queries(10), {"tdext": tdext.run, "DuckDB": duck}, runs=3)

    alone = Session("tpch10", **{"tdext.amp_workers": "1"})
    duck("SET threads = 1")
    speedups, peer_speedups, answers = [], [], {}
    for label, text in queries(10).items():
        times, found = race({"alone": alone.run, "all": tdext.run}, text, runs=2)
        speedups.append(times["alone"] / times["all"])
        answers[label] = found["alone"]
        times, _ = race({"alone": duck}, text, runs=1)
        peer_speedups.append(times["alone"] / report.series["DuckDB"][label])

    peaks = peaks_in_small_budget(answers)
    hungriest = max(peaks, key=lambda label: peaks[label])
    report.say(
        f"{CORES} AMP workers are {statistics.geometric_mean(speedups):.2f} times as fast as one "
        f"(geometric mean); DuckDB's threads gain {statistics.geometric_mean(peer_speedups):.2f}. "
        f"With a budget of {SMALL_BUDGET_MB} MB and 64 MB of `/dev/shm` the "
        f"answers are the same, and the highest peak is {peaks[hungriest]:.0f} MB, in {hungriest}."
    )
    return report


def peaks_in_small_budget(answers: dict[str, Rows]) -> dict[str, float]:
    """The server keeps no query memory between queries, so that each one's shows as growth."""
    budget = f"tdext.query_memory = {SMALL_BUDGET_MB}MB"
    restart(budget, "tdext.retained_memory = 0", shared_memory="64m")
    peaks = {}
    for label, text in queries(10).items():
        Session("tpch10").run(text)  # fills the buffer pool
        session = Session("tpch10")
        work = partial(check, session, label, text, answers[label])
        peaks[label] = peak_megabytes(session, work, all_shared_bytes)
    restart()
    return peaks


def check(session: Session, label: str, text: str, expected: Rows) -> None:
    require_identical(label, session.run(text), expected)


def in_teradata_dialect(text: str) -> str:
    """The generator's queries differ from Teradata's spelling only in LIMIT."""
    limit = re.search(r"\bLIMIT (\d+)", text)
    if limit is None:
        return text
    return text.replace(limit[0], "").replace("SELECT", f"SELECT TOP {limit[1]}", 1)


def dialect() -> Report:
    postgres, _ = loaded_tdext(1)
    teradata = teradata_session("tpch1_teradata")
    load(teradata, 1, tpch_schema.teradata)
    teradata.run("CHECKPOINT")

    systems = {
        "teradata": lambda text: teradata.run(in_teradata_dialect(text)),
        "postgres": postgres.run,
    }
    ratios = {}
    for label, text in queries(1).items():
        times, answers = race(systems, text, runs=7)
        # Teradata rounds a quotient to the scale of its operands.
        require_close(label, answers["teradata"], answers["postgres"], tolerance=0.002)
        ratios[label] = times["teradata"] / times["postgres"]

    worst = max(ratios, key=lambda label: ratios[label])
    mean = statistics.geometric_mean(ratios.values())
    return Report(
        [
            f"The Teradata dialect takes {mean:.2f} times the time of the PostgreSQL dialect "
            f"(geometric mean); the highest ratio is {ratios[worst]:.2f}, in {worst}."
        ]
    )
