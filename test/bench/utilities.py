"""FastLoad and MultiLoad beside COPY, and beside MERGE on heap."""

import re
import subprocess
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import datasets
import tpch_schema
from harness import Report, Session, heap_session, require_identical, teradata_session

SCHEMA = "utilities"
COLUMNS = [name for name, _ in tpch_schema.columns("lineitem")]
MULTISET = tpch_schema.teradata("lineitem").replace("TABLE", "MULTISET TABLE")
UNIQUE = f"{tpch_schema.plain('lineitem')} UNIQUE PRIMARY INDEX (l_orderkey, l_linenumber)"
TARGET_ROWS = 6_000_000
CHANGES = 1_000_000


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Waits for it.  The peak from wait4() would include this process, from before the exec."""
    status = Path(f"/proc/{process.pid}/status")
    peak = 0.0
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s*(\d+)", status.read_text()):
            peak = int(found[1]) / 1024
        time.sleep(0.02)
    return peak


def utility(name: str, script: str) -> Usage:
    with tempfile.TemporaryFile("w+") as file:
        file.write(f".LOGON localhost/;\nDATABASE {SCHEMA};\n{script}")
        file.seek(0)
        start = time.perf_counter()
        process = subprocess.Popen(["tdext", name], stdin=file, stdout=subprocess.DEVNULL)
        megabytes = peak_megabytes(process)
    if process.returncode != 0:
        raise SystemExit(f"tdext {name} failed")
    return Usage(time.perf_counter() - start, megabytes)


def empty_lineitem(definition: str) -> None:
    Session(SCHEMA).run("DROP TABLE IF EXISTS lineitem, e1, e2; CHECKPOINT")
    teradata_session(SCHEMA).run(definition)


def fastload(path: Path, definition: str = MULTISET) -> Usage:
    empty_lineitem(definition)
    return utility(
        "fastload",
        f"""SET RECORD VARTEXT "|" QUOTE OPTIONAL;
        DEFINE {", ".join(f"{name} (VARCHAR(50))" for name in COLUMNS)} FILE = '{path}';
        BEGIN LOADING lineitem ERRORFILES e1, e2;
        INSERT INTO lineitem VALUES ({", ".join(f":{name}" for name in COLUMNS)});
        END LOADING;""",
    )


def write_lines(path: Path, lines: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(lines)
    return path


def spoil(number: int, line: bytes) -> bytes:
    """Every hundredth record gets, in turn, a bad number, a bad date or too few fields."""
    if number % 100 != 0:
        return line
    fields = line.split(b"|")
    if number % 300 == 0:
        return b"|".join(fields[:5]) + b"\n"
    index, value = (4, b"unknown") if number % 300 == 100 else (10, b"1995-02-30")
    fields[index] = value
    return b"|".join(fields)


def repeat(number: int, line: bytes) -> bytes:
    """Every hundredth record comes twice, every other time with another quantity."""
    fields = line.split(b"|")
    if number % 200 == 0:
        fields[4] = b"99"
    return line + b"|".join(fields) if number % 100 == 0 else line


def compare_repeats(source: Path, scratch: Path) -> list[object]:
    """Beside COPY into the same table."""
    empty_lineitem(UNIQUE)
    copy_seconds = Session(SCHEMA).copy("lineitem", source)
    with source.open("rb") as lines:
        path = write_lines(scratch / "bad", (repeat(n, line) for n, line in enumerate(lines)))
    usage = fastload(path, UNIQUE)
    return ["FastLoad, 1% repeats of a unique key", *usage, usage.seconds / copy_seconds]


def compare_fastload(report: Report, scratch: Path) -> None:
    source = datasets.tpch(1) / "lineitem.csv"
    empty_lineitem(MULTISET)
    copy_seconds = Session(SCHEMA).copy("lineitem", source)
    with source.open("rb") as lines:
        spoilt = write_lines(scratch / "bad", (spoil(n, line) for n, line in enumerate(lines)))
    runs = {
        "FastLoad": fastload(source),
        "FastLoad, 1% bad records": fastload(spoilt),
    }
    rows = [[name, *usage, usage.seconds / copy_seconds] for name, usage in runs.items()]
    rows.append(compare_repeats(source, scratch))
    large = fastload(datasets.tpch(10) / "lineitem.csv")
    report.table(
        ["lineitem", "Time, s", "Client memory, MB", "Time / COPY"],
        [["COPY", copy_seconds, "", ""], *rows, ["FastLoad, scale 10", *large, ""]],
    )
    Session(SCHEMA).run("DROP TABLE lineitem")


def compare_multiload(report: Report, scratch: Path) -> None:
    """Half of the changes are to rows that exist."""
    keys = (TARGET_ROWS * 2 * n // CHANGES + 1 for n in range(CHANGES))
    shuffled = sorted(keys, key=lambda key: key * 2654435761 % 2**32)
    changes = write_lines(
        scratch / "changes", (f"{k}|{k % 9973}.25|note {k % 100}\n".encode() for k in shuffled)
    )
    tdext, heap = Session(SCHEMA), heap_session("utilities_heap")
    teradata_session(SCHEMA).run(
        "CT t (id INTEGER, amount DECIMAL(12,2), note VARCHAR(20)) UNIQUE PRIMARY INDEX (id)"
    )
    heap.run("CREATE TABLE t (id integer PRIMARY KEY, amount numeric(12,2), note varchar(20))")
    for session in (tdext, heap):
        session.run(
            f"INSERT INTO t SELECT i, i % 1000, 'first' FROM generate_series(1, {TARGET_ROWS}) i"
        )
        session.run("VACUUM ANALYZE t")
    heap.run("CREATE TEMP TABLE stage (LIKE t); CHECKPOINT")

    heap_seconds = heap.copy("stage", changes) + heap.seconds(
        """ANALYZE stage; MERGE INTO t USING stage s ON t.id = s.id
        WHEN MATCHED THEN UPDATE SET amount = s.amount, note = s.note
        WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.amount, s.note)"""
    )
    heap.run("CHECKPOINT")
    seconds = utility(
        "mload",
        f""".LOGTABLE job_log; .BEGIN MLOAD TABLES t;
        .LAYOUT l; .FIELD id * VARCHAR(11); .FIELD amount * VARCHAR(14); .FIELD note * VARCHAR(20);
        .DML LABEL u DO INSERT FOR MISSING UPDATE ROWS;
        UPDATE t SET amount = :amount, note = :note WHERE id = :id;
        INSERT INTO t VALUES (:id, :amount, :note);
        .IMPORT INFILE '{changes}' FORMAT VARTEXT LAYOUT l APPLY u; .END MLOAD;""",
    ).seconds
    totals = "SELECT note::text, count(*), sum(amount) FROM t GROUP BY 1 ORDER BY 1"
    require_identical("the upsert", tdext.run(totals), heap.run(totals))
    report.say(
        f"MultiLoad upserts 1M rows into 6M in {seconds:.2f} s, {seconds / heap_seconds:.2f} of "
        f"the {heap_seconds:.2f} s that heap takes with a staging table and MERGE."
    )


def run() -> Report:
    report = Report()
    with tempfile.TemporaryDirectory(dir=datasets.DATA) as scratch:
        Path(scratch).chmod(0o755)  # the server reads the files too
        compare_multiload(report, Path(scratch))
        compare_fastload(report, Path(scratch))
    return report
