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
    """What the 22 queries take on one cluster."""

    pe_seconds: float
    node_seconds: list[float]
    megabytes_moved: float
    answers: dict[str, Rows]

    def total(self) -> float:
        return self.pe_seconds + sum(self.node_seconds)


def bytes_moved(session: Session, text: str) -> int:
    plan = session.run(f"EXPLAIN (ANALYZE, FORMAT JSON) {text}")[0][0][0]["Plan"]
    spools = [step["Operations"][-1] for step in plan["Steps"]]
    return sum(spool.get("Bytes Moved", 0) for spool in spools)


def measure(nodes: int, scale: int) -> Work:
    """The pass that counts bytes also warms the caches for the one whose CPU time counts."""
    settings = ("tdext.amp_workers = 1", "autovacuum = off", "fsync = off")
    with running(nodes, *settings) as directory:
        session = Session("tpch", host=directory)
        tpch.load(session, scale, tpch_schema.tdext)
        queries = tpch.queries(scale)
        moved = sum(bytes_moved(session, text) for text in queries.values())
        instances = [directory / f"data{node or ''}" for node in range(nodes + 1)]
        before = [process_tree_seconds(data) for data in instances]
        answers = {label: session.run(text) for label, text in queries.items()}
        spent = [process_tree_seconds(d) - b for d, b in zip(instances, before, strict=True)]
    return Work(spent[0], spent[1:], moved / MEGABYTE, answers)


def projected(figures: list[float]) -> float:
    """On the straight line through the figures of NODE_COUNTS; never less than the last."""
    line = statistics.linear_regression(NODE_COUNTS, figures)
    return max(figures[-1], line.intercept + line.slope * PROJECTED_NODES)


def scale_row(label: str, nodes: int, pe: float, total: float, busiest: float) -> list[object]:
    return [label, total, busiest, busiest / total * nodes, pe, f"{pe / total:.1%}"]


def scaling(scale: int = 10) -> Report:
    works = [measure(nodes, scale) for nodes in NODE_COUNTS]
    rows = []
    for nodes, work in zip(NODE_COUNTS, works, strict=True):
        for label, answer in work.answers.items():
            require_identical(f"{label} on {nodes} nodes", answer, works[0].answers[label])
        row = scale_row(str(nodes), nodes, work.pe_seconds, work.total(), max(work.node_seconds))
        rows.append([*row, work.megabytes_moved])

    pe = projected([work.pe_seconds for work in works])
    on_nodes = projected([sum(work.node_seconds) for work in works])
    skew = max(works[-1].node_seconds) / statistics.mean(works[-1].node_seconds)
    busiest = on_nodes / PROJECTED_NODES * skew
    row = scale_row(f"{PROJECTED_NODES}, projected", PROJECTED_NODES, pe, pe + on_nodes, busiest)
    rows.append([*row, projected([work.megabytes_moved for work in works])])

    report = Report()
    header = ["Nodes", "All, CPU s", "Busiest node, CPU s", "Its share times N", "PE, CPU s"]
    report.table([*header, "PE's share", "Moved, MB"], rows)
    return report
