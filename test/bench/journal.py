"""What journaling costs each kind of change, and a rollback beside loading the table again."""

import statistics

import datasets
import tpch_schema
from harness import Report, Session, require_identical
from operations import pgbench

SIDES = ("unjournaled", "journaled")
ONE_PERCENT = "l_orderkey % 100 = {}"
CHANGES = {
    "UPDATE of 1%": "UPDATE lineitem SET l_quantity = l_quantity + 1 WHERE {}",
    "DELETE of 1%": "DELETE FROM lineitem WHERE {}",
    "INSERT ... SELECT of 1%": "INSERT INTO lineitem SELECT * FROM lineitem WHERE {}",
}
PICK_ACCOUNT = "\\set id random(1, 100000)\n"
TRANSACTIONS = {
    "10,000 one-row INSERTs": "INSERT INTO accounts VALUES (100000 + :id, 0, 'new')",
    "10,000 one-row UPDATEs": "UPDATE accounts SET amount = amount + 1 WHERE id = :id",
}
TOTALS = "SELECT count(*), sum(l_quantity), sum(hashtext(l_comment)) FROM lineitem"
RUNS = 3

# A short run's rate depends on which cores the client and the server land on.
TRANSACTION_RUNS = 15


def prepare(side: str) -> Session:
    session = Session(side)
    if side == "journaled":
        session.run("SELECT tdext.create_journal('journaled', 'log')")
        session.run("SELECT tdext.set_journal_defaults('journaled', 'single', 'single')")
    session.run(
        f"""{tpch_schema.tdext("lineitem")};
        CREATE TABLE accounts (id integer, amount numeric(12,2), note varchar(20))
        USING tdext WITH (primary_index = 'id');
        INSERT INTO accounts SELECT i, 0, 'first' FROM generate_series(1, 100000) i;
        CHECKPOINT"""
    )
    return session


def costs(sessions: list[Session]) -> dict[str, list[float]]:
    """Seconds without and with a journal, which take turns."""
    source = datasets.tpch(1) / "lineitem.csv"
    times = {"COPY of 6M rows": [session.copy("lineitem", source) for session in sessions]}
    for session in sessions:
        session.run("ANALYZE lineitem, accounts")
    for place, (label, change) in enumerate(CHANGES.items()):
        texts = [change.format(ONE_PERCENT.format(place * RUNS + run)) for run in range(RUNS)]
        runs = [[session.seconds(text) for session in sessions] for text in texts]
        times[label] = [statistics.median(side) for side in zip(*runs, strict=True)]
    for label, script in TRANSACTIONS.items():
        runs = [
            [10000 / pgbench(side, PICK_ACCOUNT + script, "-t10000") for side in SIDES]
            for _ in range(TRANSACTION_RUNS)
        ]
        times[label] = [statistics.median(side) for side in zip(*runs, strict=True)]
    return times


def rollbacks(session: Session) -> dict[str, float]:
    times = {}
    expected = session.run(TOTALS)
    for place, (label, change) in enumerate(CHANGES.items()):
        session.run("SELECT tdext.checkpoint('log', 'before')")
        session.run(change.format(ONE_PERCENT.format(50 + place)))
        times[label] = session.seconds("SELECT tdext.rollback('lineitem', 'before')")
        require_identical(f"the rollback of the {label}", session.run(TOTALS), expected)
    return times


def run() -> Report:
    sessions = [prepare(side) for side in SIDES]
    times = costs(sessions)
    reload = times["COPY of 6M rows"][0]
    rolled = rollbacks(sessions[1])
    for place, label in enumerate(["UPDATE", "DELETE"]):
        text = CHANGES[f"{label} of 1%"].format(f"l_partkey % 4 = {place}")
        times[f"{label} of 25%"] = [session.seconds(text) for session in sessions]
    report = Report()
    report.table(
        ["Change", "Unjournaled, ms", "Journaled, ms", "Ratio"],
        [[label, a * 1000, b * 1000, b / a] for label, (a, b) in times.items()],
    )
    report.table(
        ["Rollback of", "Time, ms", "Unjournaled COPY / rollback"],
        [[label, s * 1000, reload / s] for label, s in rolled.items()],
    )
    sessions[0].run("DROP SCHEMA unjournaled, journaled CASCADE")
    return report
