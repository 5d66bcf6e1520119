"""What is not an analytic query: loads, DDL, lookups, upkeep and the cost to other tables."""

import re
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from shlex import quote as shell_quote

from psycopg import sql

import cluster
import datasets
import tpch_schema
from harness import CORES, Report, Session, output_of, race, restart
from memory import dynamic_shared_bytes, peak_megabytes


def load_scaling() -> Report:
    """lineitem at scale 1, once and ten times over."""
    source = datasets.tpch(1) / "lineitem.csv"
    results = []
    for copies in (1, 10):
        session = Session("load")
        session.run(f"{tpch_schema.tdext('lineitem')}; CHECKPOINT")
        program = f"for i in $(seq {copies}); do cat {shell_quote(str(source))}; done"
        copy = sql.SQL("COPY lineitem FROM PROGRAM {} (FORMAT csv, DELIMITER '|')").format(program)
        start = time.perf_counter()
        peak = peak_megabytes(session, partial(session.run, copy.as_string()), dynamic_shared_bytes)
        seconds = time.perf_counter() - start
        results.append((session.run("SELECT count(*) FROM lineitem")[0][0], seconds, peak))
        session.run("DROP TABLE lineitem")

    report = Report()
    ratios = [large / small for small, large in zip(*results, strict=True)]
    report.table(["Rows", "Time, s", "Peak memory, MB"], [*results, ["Ratio", *ratios[1:]]])
    return report


def partitions() -> Report:
    session = Session("partitions")
    results = []
    for count in (12, 65535):
        create = f"""CREATE TABLE t (id integer, k integer) USING tdext
            WITH (primary_index = 'id', partition_by = 'RANGE_N(k BETWEEN 1 AND {count} EACH 1)')"""
        creations = []
        for _ in range(9):
            session.run("DROP TABLE IF EXISTS t")
            creations.append(session.seconds(create) * 1000)
        session.run(f"INSERT INTO t SELECT i, i % {count} + 1 FROM generate_series(1, 500000) i")
        session.run("ANALYZE t")
        explain = "EXPLAIN (SUMMARY, FORMAT JSON) SELECT sum(id) FROM t WHERE k BETWEEN 5 AND 7"
        plans = [session.run(explain)[0][0][0]["Planning Time"] * 1000 for _ in range(201)]
        results.append((count, statistics.median(creations), statistics.median(plans)))

    report = Report()
    ratios = [large / small for small, large in zip(*results, strict=True)]
    report.table(
        ["Partitions", "CREATE TABLE, ms", "Planning, µs"], [*results, ["Ratio", *ratios[1:]]]
    )
    return report


def pgbench(schema: str, script: str, *options: str, host: Path | None = None) -> float:
    """Transactions per second.  Commits do not wait for the disk, which would hide the table."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(f"{script};\n")
        file.flush()
        target = f"options='-c search_path={schema} -c synchronous_commit=off'"
        target += f" host='{host}'" if host else ""
        output = output_of("pgbench", "-n", "-Mprepared", "-f", file.name, *options, target)
    return float(re.findall(r"tps = ([\d.]+)", output)[0])


ACCOUNTS = 2_000_000
PICK_ACCOUNT = f"\\set id random(1, {ACCOUNTS})\n"
LOOKUPS = {
    "Read": PICK_ACCOUNT + "SELECT balance FROM accounts WHERE id = :id",
    "Update": PICK_ACCOUNT + "UPDATE accounts SET balance = balance + 1 WHERE id = :id",
}
FOR_A_WHILE = (f"-c{CORES}", "-T5")


def make_accounts(schema: str, storage: str, host: Path | None = None) -> None:
    """pgbench's own table."""
    session = Session(schema, host=host)
    key = "" if storage else "PRIMARY KEY"
    session.run(
        f"""CREATE TABLE accounts (id integer {key}, branch integer, balance integer,
            filler char(84)) {storage}"""
    )
    session.run(
        f"INSERT INTO accounts SELECT i, i / 100000, 0, '' FROM generate_series(1, {ACCOUNTS}) i"
    )
    session.run("VACUUM ANALYZE accounts")
    session.run("CHECKPOINT")


def lookup(host: Path | None = None) -> Report:
    make_accounts("lookup", "USING tdext WITH (unique_primary_index = 'id')", host)
    make_accounts("lookup_heap", "", host)
    rows = []
    for label, script in LOOKUPS.items():
        tdext, heap = (
            pgbench(schema, script, *FOR_A_WHILE, host=host) for schema in ("lookup", "lookup_heap")
        )
        rows.append([label, tdext, heap, tdext / heap])
    report = Report()
    report.table(["By key", "tdext, per s", "heap with a btree, per s", "tdext / heap"], rows)
    return report


def cluster_lookup() -> Report:
    """The same through the PE of two nodes, beside a heap table on the PE."""
    with cluster.running(2, "shared_buffers = 512MB", "fsync = off") as directory:
        return lookup(directory)


def set_load() -> Report:
    session = Session("set_load")
    rows = []
    for count in (1_000_000, 10_000_000):
        seconds = []
        for multiset in ("false", "true"):
            session.run(
                f"""CREATE TABLE t (k integer, id integer, note text) USING tdext
                WITH (primary_index = 'k', multiset = {multiset}); CHECKPOINT"""
            )
            source = f"SELECT i % 10, i, 'note ' || i FROM generate_series(1, {count}) i"
            seconds.append(session.seconds(f"INSERT INTO t {source}"))
            session.run("DROP TABLE t")
        rows.append([count, *seconds, seconds[0] / seconds[1]])
    report = Report()
    report.table(["Rows", "SET, s", "MULTISET, s", "SET / MULTISET"], rows)
    return report


def settled(measure: Callable[[], float], quiet_seconds: int) -> float:
    """The measure once it has kept one value for that long."""
    value, since = measure(), time.monotonic()
    while time.monotonic() - since < quiet_seconds:
        time.sleep(1)
        if (now := measure()) != value:
            value, since = now, time.monotonic()
    return value


def trickle() -> Report:
    session = Session("trickle")
    for table in ("trickled", "bulk"):
        session.run(
            f"""CREATE TABLE {table} (id bigint, day date, amount numeric(12,2), note text)
            USING tdext WITH (primary_index = 'id')"""
        )
    insert = """\\set id random(1, 1000000000)
        INSERT INTO trickled VALUES (:id, DATE '2024-01-01' + :id::int % 365,
                                     :id::int % 100000 / 100.0, 'order ' || :id::int % 1000)"""
    pgbench("trickle", insert, "-c2", "-t500000")
    session.run("INSERT INTO bulk SELECT * FROM trickled")

    # Longer than autovacuum's default nap.
    sizes = [settled(partial(session.megabytes, "trickled"), 90), session.megabytes("bulk")]
    scan = "SELECT day, sum(amount), count(note) FROM {} GROUP BY 1"
    times = [
        race({"": session.run}, scan.format(table), 21)[0][""] for table in ("trickled", "bulk")
    ]
    report = Report()
    report.table(
        ["1M rows", "One by one", "Bulk load", "Ratio"],
        [["Size, MB", *sizes, sizes[0] / sizes[1]], ["Scan, ms", *times, times[0] / times[1]]],
    )
    return report


def bystander() -> Report:
    """Heap tables alone, in a database that has the extension, with and without the library."""
    make_accounts("bystander", "")
    rates: dict[tuple[str, str], list[float]] = {}
    for libraries in ["", "tdext"] * 7:
        restart(f"shared_preload_libraries = '{libraries}'")
        Session("bystander").run("SELECT count(*), sum(balance) FROM accounts")
        for mode in ("simple", "prepared"):
            rate = pgbench("bystander", LOOKUPS["Read"], f"-M{mode}", f"-c{CORES}", "-T3")
            rates.setdefault((mode, libraries), []).append(rate)

    rows = []
    for mode in ("simple", "prepared"):
        loaded, absent = (statistics.median(rates[mode, name]) for name in ("tdext", ""))
        rows.append([mode, loaded, absent, f"{loaded / absent:.3f}"])
    report = Report()
    report.table(["Protocol", "With tdext, per s", "Without, per s", "Ratio"], rows)
    return report
