"""TPC-H on clusters whose instances all run on this machine."""

import os
import statistics
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import tpch
import tpch_schema
from harness import (
    CORES,
    MEGABYTE,
    Report,
    Rows,
    Session,
    output_of,
    race,
    require_identical,
)

NODE_COUNTS = (2, 4, 8)
PROJECTED_NODES = 100

# The kernel counts CPU time in steps of 10 ms.
EMPTY_RUNS = 10


@contextmanager
def running(nodes: int, *settings: str) -> Iterator[Path]:
    """The directory of a new cluster's sockets, which also holds data, data1, data2 and so on."""
    script = Path(__file__).with_name("cluster.sh")
    try:
        yield Path(output_of(script, str(nodes), *settings).strip())
    finally:
        output_of(script, "0")


def two_nodes(scale: int = 1) -> Report:
    alone, alone_load = tpch.loaded_tdext(scale)
    with running(2, f"tdext.amp_workers = {max(1, CORES // 2)}") as directory:
        cluster = Session("tpch", host=directory)
        cluster_load = tpch.load(cluster, scale, tpch_schema.tdext)
        lines = {}
        for label, text in tpch.queries(scale).items():
            times, answers = race({"cluster": cluster.run, "alone": alone.run}, text, runs=5)
            require_identical(f"{label} on two nodes", answers["cluster"], answers["alone"])
            lines[label] = (times["cluster"], times["alone"])

    columns = list(zip(*lines.values(), strict=True))
    lines["**Sum**"] = (sum(columns[0]), sum(columns[1]))
    lines["**Geometric mean**"] = (
        statistics.geometric_mean(columns[0]),
        statistics.geometric_mean(columns[1]),
    )
    lines["COPY of lineitem"] = (cluster_load * 1000, alone_load * 1000)
    report = Report()
    report.table(
        ["Query", "Two nodes, ms", "One instance, ms", "Ratio"],
        [[label, ours, other, ours / other] for label, (ours, other) in lines.items()],
    )
    return report


def process_tree_seconds(data: Path) -> float:
    """The CPU time of a postmaster, of its children, and of those that have ended."""
    postmaster = (data / "postmaster.pid").read_text().split()[0]
    listing = Path(f"/proc/{postmaster}/task/{postmaster}/children")
    while True:
        children = listing.read_text().split()
        with suppress(FileNotFoundError, ProcessLookupError):
            stats = [Path(f"/proc/{pid}/stat").read_text() for pid in [postmaster, *children]]
            # A child that ends meanwhile would be counted twice, or not at all.
            if listing.read_text().split() == children:
                ticks = [int(n) for stat in stats for n in stat.rpartition(")")[2].split()[11:15]]
                return sum(ticks) / os.sysconf("SC_CLK_TCK")


class Work(NamedTuple):
    """The CPU seconds that the 22 queries take on one cluster."""

    pe: float
    nodes: list[float]
    overhead: float  # of one node, when the tables are empty
    megabytes_moved: float

    def row(self, label: str) -> list[object]:
        total = self.pe + sum(self.nodes)
        busiest = max(self.nodes)
        share = busiest / total * len(self.nodes)
        pe_share = f"{self.pe / total:.1%}"
        return [
            label,
            total,
            busiest,
            share,
            self.overhead,
            self.pe,
            pe_share,
            self.megabytes_moved,
        ]


def bytes_moved(session: Session, text: str) -> int:
    plan = session.run(f"EXPLAIN (ANALYZE, FORMAT JSON) {text}")[0][0][0]["Plan"]
    spools = [step["Operations"][-1] for step in plan["Steps"]]
    return sum({spool["Spool"]: spool.get("Bytes Moved", 0) for spool in spools}.values())


def run_all(
    session: Session, texts: list[str], instances: list[Path]
) -> tuple[list[float], list[Rows]]:
    """The CPU seconds of each instance, and the answers."""
    before = [process_tree_seconds(data) for data in instances]
    answers = [session.run(text) for text in texts]
    after = [process_tree_seconds(data) for data in instances]
    return [end - start for start, end in zip(before, after, strict=True)], answers


def measure(nodes: int, scale: int) -> tuple[Work, list[Rows]]:
    """The pass that counts bytes also warms the caches for the one whose CPU time counts."""
    texts = list(tpch.queries(scale).values())
    with running(nodes, "tdext.amp_workers = 1", "autovacuum = off", "fsync = off") as directory:
        instances = [directory / f"data{node or ''}" for node in range(nodes + 1)]
        empty = Session("empty", host=directory)
        for name in tpch_schema.TABLES:
            empty.run(tpch_schema.tdext(name))
        run_all(empty, texts, instances)
        idle, _ = run_all(empty, texts * EMPTY_RUNS, instances)
        empty.connection.close()

        session = Session("tpch", host=directory)
        tpch.load(session, scale, tpch_schema.tdext)
        moved = sum(bytes_moved(session, text) for text in texts)
        spent, answers = run_all(session, texts, instances)
    overhead = statistics.mean(idle[1:]) / EMPTY_RUNS
    return Work(spent[0], spent[1:], overhead, moved / MEGABYTE), answers


def projected(figures: list[float]) -> float:
    """On the straight line through the figures of NODE_COUNTS; never less than the last."""
    line = statistics.linear_regression(NODE_COUNTS, figures)
    return max(figures[-1], line.intercept + line.slope * PROJECTED_NODES)


def project(works: list[Work]) -> Work:
    """A node's overhead grows with its peers, and the work on rows with the copies made of them."""
    overhead = projected([work.overhead for work in works])
    on_rows = projected([sum(work.nodes) - work.overhead * len(work.nodes) for work in works])
    mean = on_rows / PROJECTED_NODES + overhead
    skew = max(works[-1].nodes) / statistics.mean(works[-1].nodes)
    return Work(
        projected([work.pe for work in works]),
        [mean * skew] + [mean] * (PROJECTED_NODES - 1),
        overhead,
        projected([work.megabytes_moved for work in works]),
    )


def scaling(scale: int = 10) -> Report:
    measured = {nodes: measure(nodes, scale) for nodes in NODE_COUNTS}
    _, expected = measured[NODE_COUNTS[0]]
    for nodes, (_, answers) in measured.items():
        for number, (found, wanted) in enumerate(zip(answers, expected, strict=True), 1):
            require_identical(f"Q{number} on {nodes} nodes", found, wanted)

    works = [work for work, _ in measured.values()]
    rows = [work.row(str(len(work.nodes))) for work in works]
    header = ["Nodes", "All, s", "Busiest node, s", "Its share times N", "A node without rows, s"]
    report = Report()
    report.table(
        [*header, "PE, s", "PE's share", "Moved, MB"],
        [*rows, project(works).row(f"{PROJECTED_NODES}, projected")],
    )
    return report
