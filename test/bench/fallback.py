"""What FALLBACK costs, and how soon a cluster gets over the loss of a node."""

import os
import signal
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

import tpch
import tpch_schema
from cluster import running
from harness import CORES, Report, Session, output_of, race, require_identical

NODES = 3
OUTAGES = 3
CHANGED_ROWS = 1000
ROWS_PER_SCALE = (2_000_000, 20_000_000)
PATIENCE_SECONDS = 600


def signal_node(directory: Path, node: int, number: signal.Signals) -> None:
    """Stopping the postmaster first keeps it from starting a process that would be missed."""
    postmaster = int((directory / f"data{node}/postmaster.pid").read_text().split()[0])
    os.kill(postmaster, signal.SIGSTOP)
    children = Path(f"/proc/{postmaster}/task/{postmaster}/children").read_text().split()
    for process in [*map(int, children), postmaster]:
        with suppress(ProcessLookupError):
            os.kill(process, number)


def await_true(session: Session, query: str) -> float:
    """Returns the seconds that it took."""
    start = time.perf_counter()
    while not session.run(query)[0][0]:
        if time.perf_counter() - start > PATIENCE_SECONDS:
            raise SystemExit(f"never true: {query}")
        time.sleep(0.005)
    return time.perf_counter() - start


@contextmanager
def outage(directory: Path, node: int, freezes: bool = False) -> Iterator[None]:
    signal_node(directory, node, signal.SIGSTOP if freezes else signal.SIGKILL)
    try:
        yield
    finally:
        if freezes:
            signal_node(directory, node, signal.SIGCONT)
        else:
            output_of(Path(__file__).with_name("start_node.sh"), str(node))


def await_catch_up(session: Session) -> float:
    """The seconds from when the PE hears from the node again until it is up."""
    await_true(session, "SELECT bool_and(state <> 'down') FROM tdext.nodes")
    return await_true(session, "SELECT bool_and(state = 'up') FROM tdext.nodes")


def seconds_until_write(session: Session, directory: Path, node: int, freezes: bool) -> float:
    """The statement changes rows on every node, and is repeated until it commits."""
    write = "UPDATE counter SET n = n + 1"
    session.run(write)
    with outage(directory, node, freezes):
        start = time.perf_counter()
        seconds = None
        while seconds is None:
            with suppress(psycopg.OperationalError):
                session.run(write)
                seconds = time.perf_counter() - start
            if time.perf_counter() - start > PATIENCE_SECONDS:
                raise SystemExit("writes have not resumed")
    await_catch_up(session)
    return seconds


def failover(session: Session, directory: Path) -> list[list[object]]:
    session.run(
        "CREATE TABLE counter USING tdext WITH (primary_index = 'k', fallback) "
        "AS SELECT k, 0 AS n FROM generate_series(1, 100) k"
    )
    rows: list[list[object]] = []
    for label, freezes in [("kill -9", False), ("a freeze", True)]:
        seconds = [
            seconds_until_write(session, directory, 1 + n % NODES, freezes) for n in range(OUTAGES)
        ]
        rows.append([f"Until writes resume after {label}, at worst", max(seconds)])
    session.run("DROP TABLE counter")
    return rows


def catch_up(session: Session, directory: Path, rows: int) -> list[object]:
    session.run(
        "CREATE TABLE sale USING tdext WITH (primary_index = 'k', fallback) "
        f"AS SELECT k, k % 1000 AS amount FROM generate_series(1, {rows}) k; CHECKPOINT"
    )
    seconds = []
    for n in range(OUTAGES):
        with outage(directory, 1 + n % NODES):
            await_true(session, "SELECT bool_or(state = 'down') FROM tdext.nodes")
            session.run(
                f"UPDATE sale SET amount = amount + 1 WHERE k % {rows // CHANGED_ROWS} = {n}"
            )
        seconds.append(await_catch_up(session))
    require_identical("check_table", session.run("SELECT * FROM tdext.check_table('sale')"), [])
    session.run("DROP TABLE sale")
    label = f"Catching up on {CHANGED_ROWS:,} updated rows of {rows:,}"
    return [label, statistics.median(seconds)]


def with_fallback(name: str) -> str:
    return tpch_schema.tdext(name).replace("WITH (", "WITH (fallback, ", 1)


def run(scale: int = 1) -> Report:
    report = Report()
    with running(NODES, f"tdext.amp_workers = {max(1, CORES // NODES)}") as directory:
        plain, protected = Session("plain", host=directory), Session("protected", host=directory)
        recovery = failover(protected, directory)
        recovery += [catch_up(protected, directory, rows * scale) for rows in ROWS_PER_SCALE]

        plain_load = tpch.load(plain, scale, tpch_schema.tdext) * 1000
        protected_load = tpch.load(protected, scale, with_fallback) * 1000
        queries = tpch.queries(scale)
        races = {
            label: race({"plain": plain.run, "protected": protected.run}, text, runs=5)
            for label, text in queries.items()
        }
        for node in range(1, NODES + 1):
            with outage(directory, node):
                await_true(protected, "SELECT bool_or(state = 'down') FROM tdext.nodes")
                for label, (_, answers) in races.items():
                    found = protected.run(queries[label])
                    require_identical(f"{label} without node {node}", found, answers["plain"])
            await_catch_up(protected)

    protected_read, plain_read = (
        sum(times[name] for times, _ in races.values()) for name in ("protected", "plain")
    )
    report.table(
        ["", "FALLBACK, ms", "NO FALLBACK, ms", "Ratio"],
        [
            ["COPY of lineitem", protected_load, plain_load, protected_load / plain_load],
            ["The 22 queries", protected_read, plain_read, protected_read / plain_read],
        ],
    )
    report.table(["Recovery", "Seconds"], recovery)
    return report
