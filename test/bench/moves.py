"""What growing from three nodes to four moves, and how long it holds up a writer."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cluster import running
from harness import Report, Session, require_identical

SIZES = (1_000_000, 10_000_000)
TOTALS = "SELECT count(*), sum(amount) FROM accounts"


def grow(session: Session) -> tuple[str, str]:
    """Returns a map of the first three nodes, and the one that the fourth makes of it."""
    maps = []
    for drain in (True, False):
        session.run(f"SELECT tdext.drain_node('node4', {drain})")
        maps.append(session.run("SELECT tdext.newest_map()")[0][0])
    return maps[0], maps[1]


def beside_a_writer(directory: Path, rows: int, statement: str) -> tuple[float, float]:
    """The seconds that the statement takes, and the longest update meanwhile."""
    mover, writer = (Session("moves", host=directory) for _ in range(2))
    before = writer.run(TOTALS)[0][1]
    waits = []
    with ThreadPoolExecutor(1) as pool:
        moving = pool.submit(mover.seconds, statement)
        while not moving.done():
            account = random.randint(1, rows)
            waits.append(
                writer.seconds(f"UPDATE accounts SET amount = amount + 1 WHERE id = {account}")
            )
    require_identical("the moved table", writer.run(TOTALS), [(rows, before + len(waits))])
    return moving.result(), max(waits)


def measure(directory: Path, rows: int, three: str, four: str) -> list[object]:
    session = Session("moves", host=directory)
    session.run(
        f"""CREATE TABLE accounts (id integer, amount integer, note text) USING tdext
        WITH (unique_primary_index = 'id', fallback, map = {three});
        INSERT INTO accounts SELECT i, 0, md5(i::text) FROM generate_series(1, {rows}) i"""
    )
    move = f"ALTER TABLE accounts SET (map = {four})"
    seconds, pause = beside_a_writer(directory, rows, move)
    share = session.run("SELECT rows_travelled::float / rows_copied FROM tdext.moves")[0][0]
    session.run(f"ALTER TABLE accounts SET (map = {three})")
    _, locked = beside_a_writer(directory, rows, f"LOCK accounts; {move}")
    session.run("DROP TABLE accounts")
    return [f"{rows:,}", f"{share:.1%}", seconds, pause * 1000, locked * 1000, locked / pause]


def run() -> Report:
    with running(4) as directory:
        three, four = grow(Session("moves", host=directory))
        lines = [measure(directory, rows, three, four) for rows in SIZES]
    report = Report()
    report.table(
        [
            "Rows, with FALLBACK",
            "Rows that change node",
            "Move, s",
            "Longest pause, ms",
            "Under a rewrite, ms",
            "Ratio",
        ],
        lines,
    )
    return report
