"""ARCHIVE and RESTORE of TPC-H beside pg_dump and pg_restore of heap."""

import tempfile
import time
from pathlib import Path

import datasets
import tpch
import tpch_schema
from harness import MEGABYTE, Report, Rows, Session, heap_session, output_of, require_identical


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    output_of(*command)
    return time.perf_counter() - start


def arc(scratch: Path, statement: str) -> float:
    script = scratch / "job.arc"
    script.write_text(
        f"LOGON localhost/;\n{statement} DATA TABLES (archive), FILE = '{scratch}/archive';\n"
    )
    return seconds("tdext", "arc", script)


def contents(session: Session) -> Rows:
    query = "SELECT count(*), sum(hashtext(t::text)) FROM {} t"
    return [session.run(query.format(name))[0] for name in tpch_schema.TABLES]


def drop(session: Session, schema: str) -> None:
    session.run(f"DROP SCHEMA {schema} CASCADE")
    session.run("CHECKPOINT")


def run() -> Report:
    tdext, heap = Session("archive"), heap_session("archive_heap")
    tpch.load(tdext, 1, tpch_schema.tdext)
    tpch.load(heap, 1, tpch_schema.plain)
    database = heap.run("SELECT current_database()")[0][0]
    with tempfile.TemporaryDirectory(dir=datasets.DATA) as directory:
        scratch = Path(directory)
        dump = scratch / "dump"
        dumped = seconds("pg_dump", "-Fc", "-n", "archive_heap", "-f", dump)
        drop(heap, "archive_heap")
        reloaded = seconds("pg_restore", "-d", database, dump)
        archived = arc(scratch, "ARCHIVE")
        drop(tdext, "archive")
        restored = arc(scratch, "RESTORE")
        runs = [
            ("tdext arc", archived, restored, scratch / "archive"),
            ("pg_dump and pg_restore of heap", dumped, reloaded, dump),
        ]
        report = Report()
        report.table(
            ["Tool", "Archive, s", "Restore, s", "Both, s", "File, MB"],
            [[name, a, b, a + b, file.stat().st_size / MEGABYTE] for name, a, b, file in runs],
        )
    require_identical("the restored tables", contents(tdext), contents(heap))
    drop(tdext, "archive")
    drop(heap, "archive_heap")
    report.say(f"ARC is {(dumped + reloaded) / (archived + restored):.1f} times as fast.")
    return report
